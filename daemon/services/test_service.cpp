#include "daemon/services/test_service.h"

#include "daemon/services/delayed_replies.h"
#include "proto/test_file.h"

namespace rdmarpc::services {
namespace {

constexpr std::uint32_t kNobody = 65534;

class TestService {
 public:
  explicit TestService(Server& server) : server_(server) {}

  void echo(Request request) {  // NOLINT(*-to-static): every handler has this type.
    request.results().bulk(request.args().opaque(TEST_MAX_DATA));
    request.results().u64(request.args().u64());
    std::move(request).reply();
  }

  void read(Request request) {
    const std::uint64_t offset = request.args().u64();
    const Bytes data = file_part(offset, request.args().count(TEST_MAX_DATA));
    request.results().bulk(data);
    request.results().boolean(offset + data.size() >= proto::kTestFileBytes);
    std::move(request).reply();
  }

  void write(Request request) {
    const std::uint64_t offset = request.args().u64();
    const Bytes data = request.args().opaque(TEST_MAX_DATA);
    const bool check_all = request.args().boolean();
    request.results().u32(static_cast<std::uint32_t>(data.size()));
    request.results().boolean(proto::same_data(data, file_part(offset, data.size()), check_all));
    std::move(request).reply();
  }

  void stat(Request request) {  // NOLINT(*-to-static)
    const AuthSys* const caller = request.auth_sys();
    request.results().u64(request.args().u64());
    request.results().u64(proto::kTestFileBytes);
    request.results().u32(caller != nullptr ? caller->uid : kNobody);
    request.results().u32(caller != nullptr ? caller->gid : kNobody);
    std::move(request).reply();
  }

  void delay(Request request) {
    const std::uint32_t milliseconds = request.args().count(TEST_MAX_DELAY_MS);
    request.results().u32(milliseconds);
    delayed_.add(std::move(request), std::chrono::milliseconds(milliseconds));
  }

 private:
  /// The file is made on first use, so that an idle daemon stays small.
  Bytes file_part(std::uint64_t offset, std::size_t count) {
    if (file_.empty()) {
      file_ = proto::make_test_file();
      registration_ = server_.register_memory(file_);
    }
    const Bytes rest = Bytes(file_).subspan(std::min(offset, file_.size()));
    return rest.first(std::min(count, rest.size()));
  }

  Server& server_;
  std::vector<std::byte> file_;
  Registration registration_;
  DelayedReplies delayed_;
};

}  // namespace

void add_test_service(Server& server) {
  const auto service = std::make_shared<TestService>(server);
  const auto add = [&](std::uint32_t number, void (TestService::*handler)(Request)) {
    server.add(proto::test_procedure(number),
               [service, handler](Request request) { (*service.*handler)(std::move(request)); });
  };
  add(TEST_ECHO, &TestService::echo);
  add(TEST_READ, &TestService::read);
  add(TEST_WRITE, &TestService::write);
  add(TEST_STAT, &TestService::stat);
  add(TEST_DELAY, &TestService::delay);
}

}  // namespace rdmarpc::services
