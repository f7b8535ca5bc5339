#include "cli/doctor.h"

#include <fmt/format.h>
#include <rdmarpc/devices.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "cli/admin_client.h"
#include "cli/command.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kConnectionManager = "/dev/infiniband/rdma_cm";
constexpr const char* kOpenUp =
    "sudo apt install rdma-core && sudo udevadm trigger, or: sudo chmod a+rw /dev/infiniband/*";
/// Enough for a client's queues and a window of large transfers.
constexpr double kEnoughLockedBytes = 256 << 20;

/// A note is something that is missing or slower, but not broken.
struct Finding {
  std::string_view verdict;  ///< "ok", "note" or "problem".
  std::string_view check;
  std::string text;
  std::string remedy{};
};
using Findings = std::vector<Finding>;

void check_device(const DeviceInfo& device, Findings& out) {
  const std::string& name = device.name;
  if (!device.problem.empty())
    return out.push_back({"problem", "devices", name + ": " + device.problem, kOpenUp});
  out.push_back({"ok", "devices", name + " can be opened"});
  const bool any_active = std::ranges::any_of(device.ports, &DeviceInfo::Port::active);
  for (const DeviceInfo::Port& port : device.ports) {
    Finding& finding = out.emplace_back(
        Finding{"ok", "ports", fmt::format("port {} of {} is {}", port.number, name, port.state)});
    if (port.active) continue;
    finding.verdict = any_active ? "note" : "problem";
    finding.remedy =
        port.ethernet
            ? "check its cable, and run: sudo ip link set NETDEV up ('rdma link' names NETDEV)"
            : "check its cable, and that the fabric has a subnet manager: sudo systemctl start "
              "opensm";
  }
  out.push_back(
      device.has_memory_windows
          ? Finding{"ok", "memory windows", name + " has them"}
          : Finding{"note", "memory windows",
                    name + " has none, so a client registers memory for each call, and "
                           "reconnects when it abandons one",
                    "a server needs none; a client that trusts its server can use lasting keys"});
}

/// Returns whether the kernel has a device.
bool check_devices(Findings& out) {
  const std::vector<DeviceInfo> devices = list_devices();
  for (const DeviceInfo& device : devices) check_device(device, out);
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator("/sys/class/infiniband", absent)) {
    const std::string name = entry.path().filename();
    if (std::ranges::count(devices, name, &DeviceInfo::name) > 0) continue;
    out.push_back({"problem", "devices",
                   fmt::format("the kernel has {}, but rdma-core cannot use it", in_quotes(name)),
                   "sudo modprobe ib_uverbs && sudo apt install ibverbs-providers; in a container, "
                   "pass in /dev/infiniband"});
  }
  if (!out.empty()) return true;
  out.push_back({"note", "devices",
                 "there is no RDMA device, so rdma:// does not work; iwarp:// and tcp:// do, with "
                 "every command",
                 "load your adapter's driver, or add a software device: sudo rdma link add rxe0 "
                 "type rxe netdev NETDEV"});
  return false;
}

void check_permissions(Findings& out) {
  if (access(kConnectionManager, R_OK | W_OK) == 0)
    return out.push_back(
        {"ok", "permissions", fmt::format("{} can be opened", kConnectionManager)});
  const int error = errno;
  out.push_back({"problem", "permissions",
                 fmt::format("{}: {}", kConnectionManager, std::system_category().message(error)),
                 error == ENOENT ? "sudo modprobe rdma_ucm" : kOpenUp});
}

void check_locked_memory(Findings& out) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY || geteuid() == 0)
    return out.push_back({"ok", "locked memory", "it is not limited for this user"});
  const auto bytes = static_cast<double>(limit.rlim_cur);
  const std::string text = fmt::format("this user may lock {}", human_bytes(bytes));
  if (bytes >= kEnoughLockedBytes) return out.push_back({"ok", "locked memory", text});
  out.push_back({"problem", "locked memory",
                 text + ", which large transfers on rdma:// will exceed",
                 limit.rlim_max == RLIM_INFINITY
                     ? "ulimit -l unlimited"
                     : "add 'USER - memlock unlimited' to /etc/security/limits.conf, and log in "
                       "again; in a unit, LimitMEMLOCK=infinity"});
}

void check_fork(Findings& out) {
  if (fork_is_safe()) return out.push_back({"ok", "fork", "it leaves registered memory alone"});
  out.push_back({"note", "fork",
                 "on this kernel, fork() and system() can corrupt the transfers of an application "
                 "on rdma://; rdmarpcd and rdmarpc call neither",
                 "run such applications with RDMAV_FORK_SAFE=1, or use Linux 5.13 or later"});
}

void check_work(const nlohmann::ordered_json& report, Findings& out) {
  constexpr double kStuckSeconds = 10;
  double oldest = 0;
  for (const auto& [list, key] :
       {std::pair("connections", "oldest_call"), std::pair("orphans", "call")}) {
    for (const auto& each : report.at(list)) {
      if (!each.at(key).is_null())
        oldest = std::max(oldest, each.at(key).at("age_s").get<double>());
    }
  }
  if (oldest >= kStuckSeconds)
    out.push_back({"problem", "daemon", fmt::format("a call is {:.0f} s old", oldest),
                   "'rdmarpc status' says what it waits for"});
  for (const auto& share : report.value("exports", nlohmann::ordered_json::array())) {
    std::string state = share.at("state");
    if (state == "served") continue;
    std::ranges::replace(state, '_', ' ');
    out.push_back(
        {"problem", "daemon",
         fmt::format("the export {} is {}", in_quotes(share.at("path").get<std::string>()), state),
         "its log says why"});
  }
  if (const auto& refusal = report.at("reloads").at("refusal"); !refusal.is_null()) {
    out.push_back({"problem", "daemon",
                   "its last reload was refused: " + refusal.get<std::string>(),
                   "mend that, and run: rdmarpc reload"});
  }
}

void check_daemon(const DoctorOptions& options, Findings& out) try {
  const auto report = ask_daemon(options.admin_socket, "status", 5);
  out.push_back(
      {"ok", "daemon",
       fmt::format("rdmarpcd {} answers, and has {} connections",
                   report.at("version").get<std::string>(), report.at("connections").size())});
  check_work(report, out);
  bool uses_device = false;
  for (const auto& listener : report.at("listeners")) {
    const std::string url = listener.at("url");
    uses_device = uses_device || url.starts_with("rdma:");
    if (listener.at("has_device")) continue;
    out.push_back(
        {"problem", "daemon", url + " waits for a device",
         "give that address to an RDMA interface ('rdma link' lists them), or change 'listen'"});
  }
  const auto& memory = report.at("memory");
  if (const auto& lockable = memory.at("lockable_bytes");
      uses_device && !lockable.is_null() && lockable < memory.at("limit_bytes")) {
    out.push_back({"problem", "locked memory",
                   fmt::format("the daemon may lock {}, and its budget is {}",
                               human_bytes(lockable), human_bytes(memory.at("limit_bytes"))),
                   "LimitMEMLOCK=infinity in its unit, or 'ulimit -l unlimited' before it starts"});
  }
} catch (const Failure& failure) {
  const bool stuck = failure.code() == ExitCode::kTimedOut;
  out.push_back(
      {stuck || !options.admin_socket.empty() ? "problem" : "note", "daemon", failure.what(),
       stuck ? "sudo systemctl restart rdmarpcd"
             : "to serve from this host: sudo systemctl start rdmarpcd && sudo rdmarpc doctor"});
}

}  // namespace

void doctor(const DoctorOptions& options) {
  Findings findings;
  if (check_devices(findings)) {
    check_permissions(findings);
    check_locked_memory(findings);
    check_fork(findings);
  }
  check_daemon(options, findings);

  auto list = nlohmann::ordered_json::array();
  for (const Finding& each : findings) {
    list.push_back({{"verdict", each.verdict},
                    {"check", each.check},
                    {"text", each.text},
                    {"remedy", each.remedy}});
    if (options.json) continue;
    fmt::print("{:<8}{}: {}\n", each.verdict, printable(each.check), printable(each.text));
    if (!each.remedy.empty()) fmt::print("{:<8}-> {}\n", "", printable(each.remedy));
  }
  if (options.json)
    fmt::print("{}\n", list.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
  std::ignore = std::fflush(stdout);
  if (const auto count = std::ranges::count(findings, "problem", &Finding::verdict); count > 0) {
    throw Failure(ExitCode::kFailed,
                  fmt::format("{} {} found", count, count == 1 ? "problem" : "problems"));
  }
}

}  // namespace rdmarpc::cli
