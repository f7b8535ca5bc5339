#include "tests/fuzz/service_seeds.h"
#include "tests/fuzz/targets.h"
#include "tests/nfs/v4/client.h"

namespace rdmarpc::test {
namespace {

enum SeedName : std::uint8_t { kAtTop, kAtFile, kAtDirectory, kAtLink, kAtHome, kAtNew };

/// One COMPOUND, as compound.cpp reads it.
Data seed_compound(std::uint32_t manner, std::uint32_t current, const std::vector<Data>& operations,
                   std::uint32_t saved = kAtFile) {
  Data all;
  for (const Data& operation : operations) all = all + operation;
  return words({manner << 24 | operations.size() << 16 | saved << 8 | current}) + opaque(all);
}

}  // namespace

std::vector<Data> compound_seeds() {
  using namespace v4;
  constexpr std::uint32_t kSecond = 1 + 32;
  constexpr std::uint32_t kTwice = 16 + 128;
  const Data client = words({fuzz::kFirstStandIn});
  const Data session = words({fuzz::kFirstStandIn + 1});
  const Data state = words({fuzz::kFirstStandIn + 2});
  const Data mode = attributes({FATTR4_MODE_UMASK}, words({0777, 022}));
  const Data open = words({OP_OPEN, 0, 3, 0}) + client + name("owner");
  const Data lock =
      words({OP_LOCK, WRITEW_LT, 0, 0, 2, 0, 9, 1, 0}) + state + words({0}) + client + name("a");
  const Data list = words({OP_READDIR, 0, 0, 0, 0, 999, 999, 2, 0x1fff'ffff, 0x00b0'ffff});
  const Data range = words({0, 1, 0, 99});
  const Data create = seed_compound(
      kTwice, kAtTop, {open + words({1, GUARDED4}) + mode + words({CLAIM_NULL}) + name("a")});
  Data both_lock;
  for (const std::uint32_t manner : {0U, kSecond}) {
    both_lock = both_lock + seed_compound(manner, kAtFile, {open + words({0, CLAIM_FH})}) +
                seed_compound(manner, kAtFile, {lock});
  }
  std::vector<Data> seeds{
      both_lock +
          seed_compound(0, kAtFile, {words({OP_LOCKT, READ_LT}) + range + client + name("b")}) +
          seed_compound(0, kAtFile, {words({OP_LOCKU, WRITE_LT, 0}) + state + range}) +
          seed_compound(0, kAtFile,
                        {words({OP_TEST_STATEID, 1}) + state, words({OP_FREE_STATEID}) + state}),
      create +
          seed_compound(
              kTwice, kAtNew,
              {words({OP_WRITE}) + state + words({0, 1, 0}) + name("data"),
               words({OP_COMMIT, 0, 0, 0}), words({OP_READ}) + state + words({0, 0, 9})}) +
          seed_compound(0, kAtNew, {words({OP_OPEN_DOWNGRADE}) + state + words({0, 1, 0})}) +
          seed_compound(0, kAtNew, {words({OP_CLOSE, 0}) + state}),
      create +
          seed_compound(
              0, kAtNew,
              {words({OP_ALLOCATE}) + state + range, words({OP_DEALLOCATE}) + state + range,
               words({OP_SEEK}) + state + words({0, 0, 1}),
               words({OP_COPY}) + anonymous() + state + words({0, 0}) + range + words({1, 1, 0}),
               words({OP_CLONE}) + anonymous() + state + words({0, 0}) + range}),
      create + seed_compound(0, kAtNew,
                             {words({OP_SETATTR}) + state +
                                  attributes({FATTR4_SIZE, FATTR4_OWNER, FATTR4_TIME_MODIFY_SET},
                                             words({0, 9}) + name("61001") + words({1, 0, 5, 6})),
                              words({OP_SETXATTR, 0}) + name("k") + name("v"),
                              words({OP_LISTXATTRS, 0, 0, 99}), words({OP_GETXATTR}) + name("k"),
                              words({OP_REMOVEXATTR}) + name("k")}),
      seed_compound(
          0, kAtDirectory,
          {words({OP_LINK}) + name("b"),
           words({OP_CREATE, NF4LNK}) + name("../..") + name("c") + mode, words({OP_READLINK})}) +
          seed_compound(0, kAtTop,
                        {words({OP_RENAME}) + name("b") + name("a"), words({OP_REMOVE}) + name("a"),
                         words({OP_SECINFO}) + name("out")},
                        kAtDirectory),
      seed_compound(kSecond, kAtLink,
                    {words({OP_READLINK}), words({OP_ACCESS, 0x1ff}),
                     words({OP_GETATTR, 2, 0x1fff'ffff, 0x00b0'ffff}),
                     words({OP_NVERIFY}) + attributes({FATTR4_TYPE}, words({1})),
                     words({OP_RESTOREFH}), words({OP_GETFH})}) +
          seed_compound(0, kAtHome,
                        {list, words({OP_LOOKUPP}), words({OP_LOOKUPP}), list,
                         words({OP_SECINFO_NO_NAME, 1})}) +
          seed_compound(0, kAtHome, {look_up("state")}) +
          seed_compound(64, kAtTop, {list, put(noise(20))}),
      seed_compound(8, kAtTop, {exchange_id("first", 2)}) +
          seed_compound(
              8, kAtTop,
              {words({OP_BIND_CONN_TO_SESSION}) + session + words({CDFC4_BACK_OR_BOTH, 0})}) +
          seed_compound(0, kAtTop,
                        {words({OP_BACKCHANNEL_CTL, 5, 1, FLAVOR4_SYS, 0, 0, 0, 0, 0})}) +
          seed_compound(8, kAtTop,
                        {words({OP_CREATE_SESSION}) + client +
                         words({2, 2, 0, 999, 999, 99, 9, 9, 0, 0, 999, 999, 0, 2, 1, 0, 5, 0})}) +
          seed_compound(8, kAtTop, {words({OP_DESTROY_SESSION}) + session}) +
          seed_compound(8, kAtTop, {words({OP_DESTROY_CLIENTID}) + client})};
  for (Data& seed : seeds) seed = words({0}) + seed;
  return seeds;
}

}  // namespace rdmarpc::test
