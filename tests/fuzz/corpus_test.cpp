// The fuzz targets without libFuzzer: their seeds, their corpus, and seeded changes to both.
#include <filesystem>
#include <fstream>

#include "tests/fuzz/service_seeds.h"
#include "tests/fuzz/targets.h"
#include "tests/support/wire.h"
#include "transport/iwarp/key_table.h"

namespace rdmarpc::test {
namespace {

Data marked(const Data& record) { return words({0x8000'0000 + record.size()}) + record; }

std::vector<Data> seed_calls() {
  const auto call = [](std::uint32_t number) {
    return rpc_call(1, test_program::test_procedure(number));
  };
  return {call(TEST_NULL), call(TEST_ECHO) + opaque(noise(10)) + words({5, 6}),
          call(TEST_READ) + words({0, 0, 5000}),
          call(TEST_WRITE) + words({0, 0}) + opaque(noise(7)) + words({1}),
          call(TEST_STAT).part(0, 24) + words({1}) +
              opaque(words({9}) + opaque(text("host")) + words({1, 2, 1, 3})) +
              words({0, 0, 0, 7})};
}

std::vector<Data> seed_sends() {
  const Data part = segment({7, 0}, 10);
  const Data room = chunk({segment({8, 0}, 3000), segment({8, 3000}, 3000)});
  std::vector<Data> sends{
      encode({.proc = 1, .reads = read_segment(0, part), .reply = room}),
      encode({.reads = read_segment(44, part)}) + seed_calls()[1].part(0, 44) + words({5, 6}),
      words({1, 1, 1, 4, 1, 1, 1}), hex("f6ab0e18 01010303")};
  for (const Data& call : seed_calls()) {
    for (const Header& header : {Header{}, Header{.writes = room}, Header{.reply = room}}) {
      sends.push_back(encode(header) + call);
    }
  }
  return sends;
}

std::vector<Data> seed_fpdus() {
  std::mt19937 random(1);  // NOLINT(*-msc*): as in the target.
  iwarp::KeyTable keys(random);
  const Data memory(100);
  const auto writable = must(keys.reserve(memory, transport::Access::kRemoteWrite));
  const auto readable = must(keys.reserve(memory, transport::Access::kRemoteRead));
  const Data send =
      fpdu(untagged(3, 0, 1, text("ca"), 0, false)) + fpdu(untagged(3, 0, 1, text("ll"), 2));
  return {send + fpdu(tagged(2, {0x101, 0}, noise(100))),
          fpdu(tagged(0, writable, noise(30))) + fpdu(untagged(4, 0, 1, {}, 0, true, writable.key)),
          fpdu(read_request(1, 50, readable)), fpdu(untagged(7, 2, 1, hex("2002 0000")))};
}

std::vector<Data> seeds_for(std::string_view target) {
  if (target == "url") return url_seeds();
  if (target == "configuration") return configuration_seeds();
  if (target == "nfs_calls") return nfs_seeds();
  if (target == "compound") return compound_seeds();
  std::vector<Data> seeds;
  const Data start = hex("00") + mpa_request("10 02 000c 0008 0008 f6ab0e18 01010303");
  if (target == "transport_header") seeds = seed_sends();
  if (target == "file_handle")
    seeds = {words({0, 1, 0, 2}) + opaque(noise(8)), words({1, 0, 0, 2, 0, 1})};
  if (target == "rpc_message") {
    seeds = seed_calls();
    seeds.insert(seeds.end(),
                 {rpc_reply(1), rpc_reply(1, 2) + words({1, 3}), words({1, 1, 1, 1, 5})});
  }
  for (std::uint32_t type = 0; target == "bounded_xdr" && type < 8; ++type) {
    seeds.insert(seeds.end(),
                 {words({type}) + Data(160), words({type, 1, 1, 1, 0, 1, 1, 0}) + Data(160)});
  }
  for (const Data& call : seed_calls()) {
    if (target == "record_marking")
      seeds.push_back(hex("02") + words({4, 1}) + marked(call) + marked(call));
    if (target == "server_connection") seeds.push_back(hex("04") + marked(call) + marked(call));
  }
  for (const Data& send : target == "server_connection" ? seed_sends() : std::vector<Data>()) {
    seeds.push_back(start + fpdu(untagged(3, 0, 1, send)) + fpdu(tagged(2, {0x101, 0}, noise(10))));
  }
  for (const Data& fpdus : target == "iwarp_stream" ? seed_fpdus() : std::vector<Data>()) {
    seeds.insert(seeds.end(),
                 {start + fpdus, hex("02") + mpa_request("d0 02 0004 c004 c004") + fpdus});
  }
  return seeds;
}

std::vector<Data> corpus_of(std::string_view target) {
  std::vector<Data> inputs = seeds_for(target);
  std::ifstream file(std::string(RDMARPC_CORPUS "/").append(target) + ".hex");
  REQUIRE(file);
  for (std::string line; std::getline(file, line);) inputs.push_back(hex(line));
  return inputs;
}

Data changed(Data input, std::mt19937& random) {
  for (std::size_t changes = 1 + random() % 3; changes > 0 && !input.empty(); --changes) {
    const std::size_t place = random() % input.size();
    input[place] = std::byte(std::array<std::size_t, 4>{0, 1, 0xff, random()}.at(random() % 4));
    if (random() % 8 == 0) input.resize(place);
  }
  return input;
}

TEST_CASE("Each fuzz target's properties hold for its corpus, and for seeded changes to that") {
  const fuzz::Target target = GENERATE(from_range(fuzz::kTargets));
  CAPTURE(target.name);
  const std::vector<Data> inputs = corpus_of(target.name);
  std::mt19937 random(7);  // NOLINT(*-msc*)
  for (const Data& input : inputs) REQUIRE_NOTHROW(target.run(input));
  for (int i = 0; i < target.changed_inputs; ++i)
    REQUIRE_NOTHROW(target.run(changed(inputs.at(random() % inputs.size()), random)));
}

TEST_CASE("The corpus is written out for libFuzzer", "[.corpus]") {
  for (const fuzz::Target& target : fuzz::kTargets) {
    const std::filesystem::path folder = std::filesystem::path("corpus") / target.name;
    std::filesystem::create_directories(folder);
    for (int count = 0; const Data& input : corpus_of(target.name)) {
      std::ofstream file(folder / std::to_string(++count), std::ios::binary);
      REQUIRE(file.write(reinterpret_cast<const char*>(input.data()), std::ssize(input)));
    }
  }
}

}  // namespace
}  // namespace rdmarpc::test
