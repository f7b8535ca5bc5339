#include "daemon/test_program/test_service.h"

#include "daemon/test_program/delayed_replies.h"
#include "daemon/test_program/test_file.h"

namespace rdmarpc::test_program {
namespace {

constexpr std::uint32_t kNobody = 65534;

class TestService final : public rdmarpc_test_1_server {
 public:
  explicit TestService(Server& server) : server_(server) {}

  void test_echo(const test_echo_message& args, Responder<test_echo_message> responder) override {
    responder.reply(args);
  }

  void test_read(const test_read_args& args, Responder<test_read_result> responder) override {
    if (args.count > TEST_MAX_DATA) return responder.reject(Status::kGarbageArgs);
    const Bytes data = file_part(args.offset, args.count);
    const bool eof = args.offset + data.size() >= kTestFileBytes;
    responder.reply({.data = AsOpaque{data}, .eof = eof ? TRUE : FALSE});
  }

  void test_write(const test_write_args& args, Responder<test_write_result> responder) override {
    const Bytes data = bytes_of(args.data);
    const bool matches = same_data(data, file_part(args.offset, data.size()), args.check_all != 0);
    responder.reply({.count = args.data.data_len, .matches = matches ? TRUE : FALSE});
  }

  void test_stat(const u_quad_t& id, Responder<test_attributes> responder) override {
    const AuthSys* const caller = responder.request().auth_sys();
    responder.reply({.id = id,
                     .size = kTestFileBytes,
                     .uid = caller != nullptr ? caller->uid : kNobody,
                     .gid = caller != nullptr ? caller->gid : kNobody});
  }

  void test_delay(const u_int& milliseconds, Responder<u_int> responder) override {
    // Padding would be held, for free, for as long as the call.
    if (milliseconds > TEST_MAX_DELAY_MS || !responder.request().args().rest().empty()) {
      return responder.reject(Status::kGarbageArgs);
    }
    delayed_.add(std::chrono::milliseconds(milliseconds),
                 [milliseconds, responder = std::move(responder)]() mutable {
                   responder.reply(milliseconds);
                 });
  }

 private:
  /// The file is made on first use, so that an idle daemon stays small.
  Bytes file_part(std::uint64_t offset, std::size_t count) {
    std::call_once(made_, [&] {
      file_ = make_test_file();
      registration_ = server_.register_memory(file_);
    });
    const Bytes rest = Bytes(file_).subspan(std::min(offset, file_.size()));
    return rest.first(std::min(count, rest.size()));
  }

  Server& server_;
  std::once_flag made_;
  std::vector<std::byte> file_;
  Registration registration_;
  DelayedReplies delayed_;
};

}  // namespace

std::unique_ptr<rdmarpc_test_1_server> make_test_service(Server& server) {
  auto service = std::make_unique<TestService>(server);
  service->add_to(server);
  return service;
}

}  // namespace rdmarpc::test_program
