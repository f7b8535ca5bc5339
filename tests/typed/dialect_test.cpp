// The generator on dialect.x, against what stock rpcgen makes of it.
#include <dialect.rdmarpc.h>
#include <fmt/core.h>

#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

struct Dialect : dialect_1_server {
  void mirror(const borrowed& args, Responder<borrowed> responder) override {
    responder.reply(args);
  }
  void join(const String& left, const int& number, const tag& right,
            Responder<String> responder) override {
    responder.reply(fmt::format("{} {} {}", left, number, std::string_view(right, 3)).c_str());
  }
  void compound(const steps& args, Responder<steps> responder) override { responder.reply(args); }
  void length(const String& name, Responder<int> responder) override {
    responder.reply(static_cast<int>(std::strlen(name)));
  }
  void motto(Responder<String> responder) override { responder.reply("no cast"); }
};

struct DialectRig : Dialect, Rig {
  explicit DialectRig(const std::string& transport = "sim") : Rig({.kind = transport}) {
    add_to(server);
  }
  Result<Reply> raw(std::uint32_t number, const Data& args) {
    Call call = client.prepare({DIALECT, DIALECT_V1, number});
    call.args().fixed(args);
    return client.call(std::move(call));
  }
  Client client = connect();
  dialect_1_client stub{client};
};

template <typename T>
Data stock_encoding(bool_t (*routine)(XDR*, T*), const T& value) {
  Data bytes(4096);
  XDR stream;
  xdrmem_create(&stream, reinterpret_cast<char*>(bytes.data()), 4096, XDR_ENCODE);
  REQUIRE(routine(&stream, const_cast<T*>(&value)) == TRUE);
  return bytes.part(0, xdr_getpos(&stream));
}

TEST_CASE("Keywords as names, libtirpc's types and a header's own are coded as rpcgen does") {
  DialectRig rig;
  std::array<gid_t, 2> groups{7, 8};
  std::string bytes = "abc";
  std::array<rpcb, 2> entries{{{1, 2, AsString{"tcp"}, AsString{"0.0"}, AsString{"root"}},
                               {3, 4, AsString{"rdma"}, AsString{""}, AsString{"me"}}}};
  template_ last{AsString{"z"}, 0, {}, 0, 0, this_, nullptr};
  const borrowed value{.prog = 100003,
                       .who = {1, AsString{"host"}, 5, 6, 2, groups.data()},
                       .address = {16, 3, bytes.data()},
                       .auth = {1, bytes.data(), 3},
                       .entries = {2, entries.data()},
                       .choice = {.using_ = 0x100000001, .wide_u = {.high = 9}},
                       .words = {AsString{"/srv"}, 10, {3, bytes.data()}, 11, 12, friend_, &last}};
  const Data stock = stock_encoding(xdr_borrowed, value);

  const auto typed = must(rig.stub.mirror(value).wait());
  CHECK(stock_encoding(xdr_borrowed, typed.results()) == stock);
  CHECK(std::string(typed.results().entries.entries_val[1].r_netid) == "rdma");
  const Reply by_hand = must(rig.raw(MIRROR, stock));
  CHECK(Data(by_hand.results().rest()) == stock);

  // Under ASan this also shows that what a header's routine has half decoded is freed.
  for (std::size_t size = 0; size < stock.size(); size += 4) {
    CHECK(status_of(rig.raw(MIRROR, stock.part(0, size))) == Status::kGarbageArgs);
  }
}

TEST_CASE("A procedure takes several arguments, or none, and strings need no cast") {
  DialectRig rig;
  const auto joined = must(rig.stub.join("left", -5, {'a', 'b', 'c'}).wait());
  CHECK(std::string(joined.results()) == "left -5 abc");
  const join_1_argument stock{AsString{"x"}, 1, {'d', 'e', 'f'}};
  const Reply by_hand = must(rig.raw(JOIN, stock_encoding(xdr_join_1_argument, stock)));
  CHECK(by_hand.results().string(100) == "x 1 def");
  CHECK(!rig.stub.join("over its bound", 0, {}).wait());

  const auto length = must(rig.stub.length("four").wait());
  CHECK(length.results() == 4);
  const auto motto = must(rig.stub.motto().wait());
  CHECK(std::string(motto.results()) == "no cast");
}

TEST_CASE("Bulk results in an array of unions take the memories in order, and the rest go inline") {
  DialectRig rig(GENERATE(from_range(transports())));
  const Data first = noise(70'001, 1);
  const Data second = noise(9002, 2);
  std::array<step, 5> sent{{{},
                            {.op = 1, .step_u = {.data = AsOpaque{first}}},
                            {.op = 2, .step_u = {.target = AsString{"../there"}}},
                            {},
                            {.op = 1, .step_u = {.data = AsOpaque{second}}}}};
  std::vector<Data> memories{Data(80'000), Data(1024), Data(9002), Data(5000)};
  memories.resize(GENERATE(1, 2, 3, 4));
  const std::vector<MutableBytes> offered(memories.begin(), memories.end());

  const auto reply = must(rig.stub.compound({5, sent.data()}, offered).wait());
  REQUIRE(reply.results().steps_len == 5);
  const step* const got = reply.results().steps_val;
  CHECK(bytes_of(got[1].step_u.data).data() == memories[0].data());
  CHECK(Data(bytes_of(got[1].step_u.data)) == first);
  CHECK(std::string(got[2].step_u.target) == "../there");
  CHECK(Data(bytes_of(got[4].step_u.data)) == second);
  if (memories.size() > 2) CHECK(memories[2] == second);
}

}  // namespace
}  // namespace rdmarpc::test
