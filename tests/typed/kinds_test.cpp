// Generated codecs against libtirpc's, and against hostile lengths.
#include <kinds.rdmarpc.h>

#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

struct Kinds : kinds_1_server {
  void kind_all(const ::kind_all& args, Responder<::kind_all> responder) override {
    responder.reply(args);
  }
  void kind_list(const ::kind_list& args, Responder<::kind_list> responder) override {
    responder.reply(args);
  }
  void kind_tree(const ::kind_tree& /*args*/, Responder<Void> responder) override {
    responder.reply();
  }
  void kind_wides(const ::kind_wides& /*args*/, Responder<Void> responder) override {
    responder.reply();
  }
  void kind_pair(const ::kind_pair& args, Responder<::kind_pair> responder) override {
    responder.reply(args);
  }
  void delete_(const kind_key& key, Responder<String> responder) override {
    std::string name(key, sizeof key);
    responder.reply(name.data());
  }
};

struct KindsRig : Kinds, Rig {
  explicit KindsRig(const std::string& transport = "sim") : Rig({.kind = transport}) {
    add_to(server);
  }
  Result<Reply> raw(std::uint32_t number, const Data& args) {
    Call call = client.prepare({KINDS, KINDS_V1, number});
    call.args().fixed(args);
    call.max_results(args.size());
    return client.call(std::move(call));
  }
  Client client = connect();
  kinds_1_client kinds{client};
};

Data stock_bytes(const kind_all& value) {
  Data bytes(4096);
  XDR stream;
  xdrmem_create(&stream, reinterpret_cast<char*>(bytes.data()), 4096, XDR_ENCODE);
  REQUIRE(xdr_kind_all(&stream, const_cast<kind_all*>(&value)) == TRUE);
  return bytes.part(0, xdr_getpos(&stream));
}

Data repeated(const Data& piece, std::size_t count) {
  Data all = piece;
  while (all.size() < piece.size() * count) all = all + all;
  return all.part(0, piece.size() * count);
}

struct Sample {
  std::string word = "abc";
  std::array<int, 3> numbers{1, -2, INT32_MAX};
  std::array<char*, 2> names{word.data(), word.data() + 3};
  kind_list tail{word.data() + 1, nullptr};
  kind_list head{word.data(), &tail};
  kind_all all{-3,
               65535,
               -70000,
               UINT32_MAX,
               INT64_MIN,
               1ULL << 63,
               1.5F,
               TRUE,
               "12345",
               {2, word.data()},
               word.data(),
               {{KIND_GREEN, {-0.25}}, {KIND_DARK, {}}},
               {3, numbers.data()},
               {2, names.data()},
               &numbers[1],
               &head,
               {1, word.data()}};
};

TEST_CASE("Every XDR construct is coded as libtirpc codes it") {
  KindsRig rig;
  const Sample sample;
  const Data expected = stock_bytes(sample.all);
  const Reply raw = must(rig.raw(KIND_ALL, expected));
  CHECK(Data(raw.results().rest()) == expected);
  const auto typed = must(rig.kinds.kind_all(sample.all).wait());
  CHECK(stock_bytes(typed.results()) == expected);
  CHECK((typed.results().c == -3 && typed.results().l == -70000));
  const auto name = must(rig.kinds.delete_("12345").wait());
  CHECK(std::string(name.results()) == "12345");

  for (std::size_t size = 0; size < expected.size(); size += 4) {
    REQUIRE(status_of(rig.raw(KIND_ALL, expected.part(0, size))) == Status::kGarbageArgs);
  }
}

TEST_CASE("A value beyond its declaration is never sent") {
  KindsRig rig;
  Sample sample;
  std::string longer = "four";
  SECTION("string") { sample.all.text = longer.data(); }
  SECTION("null string") { sample.all.text = nullptr; }
  SECTION("array") { sample.all.names.names_len = 4; }
  SECTION("enum") { sample.all.shapes[0].colour = static_cast<kind_colour>(0); }
  SECTION("long") { sample.all.l = 1L << 40; }
  SECTION("circular list") { sample.tail.next = &sample.head; }
  const Error error = error_of(rig.kinds.kind_all(sample.all).wait());
  CHECK((error.kind == ErrorKind::kInvalid && !error.may_have_run));
}

TEST_CASE("Two bulk fields, one a string, take a chunk each", "[device]") {
  KindsRig rig(GENERATE(from_range(transports())));
  const Data first = noise(10'001);
  std::string second(9'002, 's');
  Data first_memory(20'000);
  Data second_memory(10'000);
  const auto reply = must(
      rig.kinds.kind_pair({AsOpaque{first}, second.data()}, first_memory, second_memory).wait());
  CHECK(bytes_of(reply.results().first).data() == first_memory.data());
  CHECK(Data(bytes_of(reply.results().first)) == first);
  CHECK(reply.results().second == second);
  if (rig.kind() != "tcp")
    CHECK((rig.loop().counters().reads == 2 && rig.loop().counters().writes == 2));
}

TEST_CASE("A typed client can carry credentials of its own") {
  Rig rig;
  Client client = rig.connect();
  const AuthSys user{.uid = 1234};
  const auto reply = must(rdmarpc_test_1_client(client, &user).test_stat(1).wait());
  CHECK(reply.results().uid == 1234);
}

TEST_CASE("A list of 30,000 entries passes in both directions") {
  KindsRig rig;
  std::string name = "entry";
  std::vector<kind_list> list(30'000, {name.data(), nullptr});
  for (std::size_t i = 1; i < list.size(); ++i) list[i - 1].next = &list[i];
  const auto reply = must(rig.kinds.kind_list(list[0]).wait());
  std::size_t count = 0;
  for (const kind_list* node = &reply.results(); node != nullptr; node = node->next)
    count += node->name == name ? 1 : 0;
  CHECK(count == 30'000);
}

TEST_CASE("Hostile lengths and depths get GARBAGE_ARGS", "[bounded]") {
  KindsRig rig("iwarp");
  const auto garbage = [&](std::uint32_t number, const Data& args) {
    return status_of(rig.raw(number, args)) == Status::kGarbageArgs;
  };
  CHECK(garbage(KIND_LIST, words({0xffffffff, 0})));
  CHECK(garbage(KIND_LIST, words({3, 0x61006200, 0})));  // A NUL inside a string.
  CHECK(garbage(KIND_WIDES, words({0xffffffff, 0})));
  CHECK(garbage(KIND_WIDES, words({100'000}) + Data(400'000)));  // 6 GiB, once decoded.
  CHECK(garbage(KIND_LIST, repeated(words({0, 1}), 1'000'000) + words({0, 0})));
  CHECK(garbage(KIND_TREE, repeated(words({1}), 1'000'000) + Data(4'000'008)));
  must(rig.raw(KIND_TREE, repeated(words({1}), 500) + Data(2008)));
  must(rig.raw(KIND_WIDES, words({10}) + Data(40)));
}

TEST_CASE("Hostile lengths and depths in results are a decode error", "[bounded]") {
  Rig rig({.kind = "tcp"});
  const Data results =
      GENERATE(words({0xffffffff, 0}), repeated(words({0, 1}), 1'000'000) + words({0, 0}));
  rig.server.add({KINDS, KINDS_V1, KIND_LIST}, [&](Request request) {
    request.results().fixed(results);
    std::move(request).reply();
  });
  Client client = rig.connect();
  std::string name;
  const Error error = error_of(kinds_1_client(client).kind_list({name.data(), nullptr}).wait());
  CHECK((error.kind == ErrorKind::kProtocol && error.may_have_run));
}

}  // namespace
}  // namespace rdmarpc::test
