#include "cli/top.h"

#include <fmt/chrono.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <thread>

#include "cli/admin_client.h"
#include "cli/command.h"
#include "cli/table.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array kCounters{"calls", "errors", "read_bytes", "written_bytes"};

struct Sample {
  explicit Sample(const TopOptions& options)
      : exports(ask_daemon(options.admin_socket, "exports", options.timeout_s).at("exports")) {}

  Json exports;
  std::chrono::steady_clock::time_point taken_at = std::chrono::steady_clock::now();
};

/// A list's objects, by one of their fields.
std::map<std::string, Json> index_by(const Json& list, const char* key) {
  std::map<std::string, Json> index;
  for (const Json& each : list) index.emplace(each.at(key), each);
  return index;
}

/// `before` is null for what is new. A count starts again when the daemon does.
Json rates_of(const Json& now, const Json& before, double seconds) {
  Json rates;
  for (const std::string counter : kCounters) {
    const std::uint64_t count = now.at(counter);
    const std::uint64_t earlier = before.is_null() ? 0 : before.at(counter).get<std::uint64_t>();
    rates[counter + "_per_s"] =
        static_cast<double>(count >= earlier ? count - earlier : count) / seconds;
  }
  return rates;
}

void sort_busiest_first(Json& list) {
  const auto rank = [](const Json& rates) {
    const auto rate = [&](const char* key) { return rates.at(key).get<double>(); };
    return std::tuple(-rate("read_bytes_per_s") - rate("written_bytes_per_s"), -rate("calls_per_s"),
                      rates.front().get<std::string>());
  };
  std::ranges::sort(list.get_ref<Json::array_t&>(), {}, rank);
}

Json rates_between(const Sample& before, const Sample& now) {
  const double seconds = std::chrono::duration<double>(now.taken_at - before.taken_at).count();
  std::map<std::string, Json> old_exports = index_by(before.exports, "path");
  Json report{{"seconds", seconds}, {"exports", Json::array()}, {"clients", Json::array()}};
  for (const Json& share : now.exports) {
    const Json& old = old_exports[share.at("path")];
    report["exports"].push_back({{"path", share.at("path")}, {"state", share.at("state")}});
    report["exports"].back().update(rates_of(share, old, seconds));
    auto old_clients = index_by(old.is_null() ? old : old.at("clients"), "address");
    for (const Json& client : share.at("clients")) {
      const Json rates = rates_of(client, old_clients[client.at("address")], seconds);
      if (rates.at("calls_per_s") == 0) continue;
      report["clients"].push_back(
          {{"address", client.at("address")}, {"export", share.at("path")}});
      report["clients"].back().update(rates);
    }
  }
  sort_busiest_first(report["exports"]);
  sort_busiest_first(report["clients"]);
  return report;
}

void print_rates(const Json& list, const char* heading, const char* first, const char* path,
                 std::size_t most_rows) {
  std::vector<Row> rows{{heading, "CALLS/S", "READ/S", "WRITTEN/S", "ERRORS/S", "EXPORT"}};
  for (const Json& each : list) {
    if (rows.size() > most_rows) break;
    rows.push_back({printable(each.at(first).get<std::string>()),
                    fmt::format("{:.0f}", each.at("calls_per_s").get<double>()),
                    human_bytes(each.at("read_bytes_per_s")),
                    human_bytes(each.at("written_bytes_per_s")),
                    fmt::format("{:.1f}", each.at("errors_per_s").get<double>()),
                    printable(each.at(path).get<std::string>())});
  }
  fmt::print("\n");
  print_table(rows);
}

/// A terminal gets one screen, which is drawn anew each time.
void print_screen(const Json& report) {
  constexpr std::size_t kOtherLines = 6;
  std::size_t room = SIZE_MAX;
  if (winsize screen{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0) {
    fmt::print("\x1b[H\x1b[J");
    if (screen.ws_row > kOtherLines + 1) room = screen.ws_row - kOtherLines;
  }
  fmt::print("{:%T}, over {:.1f} s\n", fmt::localtime(std::time(nullptr)),
             report.at("seconds").get<double>());
  const std::size_t export_rows = std::min(report.at("exports").size(), room / 2);
  print_rates(report.at("exports"), "STATE", "state", "path", export_rows);
  print_rates(report.at("clients"), "CLIENT", "address", "export", room - export_rows);
  if (room == SIZE_MAX) fmt::print("\n");
}

}  // namespace

void top(const TopOptions& options) {
  Sample before(options);
  for (std::uint32_t shown = 0; !options.count || shown < *options.count; ++shown) {
    std::this_thread::sleep_for(std::chrono::duration<double>(options.interval_s));
    Sample now(options);
    const Json report = rates_between(before, now);
    options.json ? fmt::print("{}\n", report.dump(-1, ' ', true)) : print_screen(report);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::system_category(), "cannot print");
    before = std::move(now);
  }
}

}  // namespace rdmarpc::cli
