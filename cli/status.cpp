#include "cli/status.h"

#include <fmt/format.h>

#include "cli/admin_client.h"
#include "cli/command.h"
#include "cli/table.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

using Report = nlohmann::ordered_json;

std::string text_at(const Report& object, const char* key) {
  const Report value = object.value(key, Report());
  if (value.is_null()) return "-";
  return printable(value.is_string() ? value.get<std::string>() : value.dump());
}

std::string size_at(const Report& object, const char* key) { return human_bytes(object.at(key)); }

std::string call_text(const Report& call) {
  if (call.is_null()) return "-";
  std::string cause = call.at("waiting_for");
  std::ranges::replace(cause, '_', ' ');
  return fmt::format("{} for {:.1f} s, waiting for {}",
                     call.at("procedure").is_null() ? "a call" : text_at(call, "procedure"),
                     call.at("age_s").get<double>(), cause);
}

Row row_of(const Report& connection) {
  std::string provider = text_at(connection, "provider");
  if (connection.contains("device")) provider += " " + text_at(connection, "device");
  if (connection.value("crc", false)) provider += " crc";
  if (connection.value("remote_invalidation", false)) provider += " inv";
  const bool is_rdma = connection.contains("read_depth");
  const auto pair = [&](const char* first, const char* second) {
    return is_rdma ? text_at(connection, first) + "/" + text_at(connection, second) : "-";
  };
  return {
      text_at(connection, "id"),
      text_at(connection, "peer"),
      provider,
      connection.contains("loop") ? text_at(connection, "loop") : "-",  // An older daemon has none.
      pair("inline_call_bytes", "inline_reply_bytes"),
      text_at(connection, "grant"),
      text_at(connection, "calls_in_flight"),
      pair("reads_outstanding", "read_depth"),
      text_at(connection, "reads_queued"),
      text_at(connection, "free_send_slots"),
      size_at(connection, "buffer_bytes"),
      connection.contains("pinned_bytes") ? size_at(connection, "pinned_bytes") : "-",
      connection.at("established") ? call_text(connection.at("oldest_call")) : "(being set up)"};
}

std::string rule_text(const Report& rule) {
  std::string text = fmt::format(
      "{}: {}, squash {}", fmt::join(rule.at("clients").get<std::vector<std::string>>(), ", "),
      rule.at("read_only") ? "read-only" : "read-write", text_at(rule, "squash"));
  if (rule.at("squash") != "none")
    text +=
        fmt::format(" to {}:{}", text_at(rule, "anonymous_uid"), text_at(rule, "anonymous_gid"));
  for (const char* const flag : {"privileged_port", "manage_gids", "crossmnt"}) {
    if (rule.at(flag)) text += fmt::format(", {}", flag);
  }
  return printable(text);
}

Row traffic_row(std::string client, const Report& traffic) {
  return {"  " + std::move(client), text_at(traffic, "calls"), size_at(traffic, "read_bytes"),
          size_at(traffic, "written_bytes"), text_at(traffic, "errors")};
}

void print_export(const Report& share) {
  std::string state = text_at(share, "state");
  std::ranges::replace(state, '_', ' ');
  if (state == "stalled") {
    state += fmt::format(" (calls running: {}, waiting: {})", text_at(share, "calls_running"),
                         text_at(share, "calls_waiting"));
  }
  fmt::print("\nExport {}{}: {}\n", in_quotes(share.at("path").get<std::string>()),
             text_at(share, "storage").empty() ? "" : " on " + text_at(share, "storage"), state);
  for (const Report& rule : share.at("rules")) fmt::print("  For {}\n", rule_text(rule));
  if (share.at("clients").empty()) return;
  std::vector<Row> rows{{"  CLIENT", "CALLS", "READ", "WRITTEN", "ERRORS"}};
  for (const Report& client : share.at("clients"))
    rows.push_back(traffic_row(text_at(client, "address"), client));
  if (rows.size() > 2) rows.push_back(traffic_row("all", share));
  print_table(rows);
  for (const auto& error : share.at("errors_by_code").items())
    fmt::print("  {}: {}\n", printable(error.key()), error.value().dump());
}

void print_open_file(const Report& client, const Report& file) {
  const std::string share = file.at("export");
  std::string text =
      file.at("path").is_null()
          ? fmt::format("inode {} in {}", text_at(file, "inode"), in_quotes(share))
          : in_quotes((share == "/" ? "" : share) + '/' + file.at("path").get<std::string>());
  text += ": " + text_at(file, "access");
  if (file.at("deny") != "none") text += ", denies " + text_at(file, "deny");
  for (const Report& lock : file.at("locks")) {
    text += fmt::format(", {} lock on {} to {}", text_at(lock, "type"), text_at(lock, "first"),
                        lock.at("last").is_null() ? "the end" : text_at(lock, "last"));
  }
  fmt::print("  Client {} has {}\n", text_at(client, "id"), text);
}

void print_clients(const Report& nfs4, bool all_files) {
  if (nfs4.at("awaited_clients") > 0) {
    fmt::print("\nGrace period: new opens wait for up to {} s (clients yet to reclaim: {})\n",
               text_at(nfs4, "grace_left_s"), text_at(nfs4, "awaited_clients"));
  }
  if (nfs4.at("clients").empty()) return;
  std::vector<Row> rows{
      {"  ID", "ADDRESS", "VERSION", "SILENT", "CALLBACKS", "SLOTS", "OPENS", "LOCKS", "NAME"}};
  for (const Report& client : nfs4.at("clients")) {
    rows.push_back({"  " + text_at(client, "id"), text_at(client, "address"),
                    text_at(client, "version"),
                    text_at(client, "silent_s") + (client.at("has_lease") ? " s" : " s, no lease"),
                    client.at("has_backchannel") ? "yes" : "no", text_at(client, "slots"),
                    text_at(client, "opens"), text_at(client, "locks"), text_at(client, "name")});
  }
  fmt::print("\nClients of NFS version 4\n");
  print_table(rows);
  for (const Report& client : nfs4.at("clients")) {
    for (const Report& file : client.at("files")) {
      if (all_files || !file.at("locks").empty()) print_open_file(client, file);
    }
  }
}

std::string request_of(const StatusOptions& options) {
  if (options.expire) return fmt::format("expire {}", *options.expire);
  return options.drop ? fmt::format("drop {}", *options.drop) : "status";
}

}  // namespace

void status(const StatusOptions& options) {
  const Report report = ask_daemon(options.admin_socket, request_of(options), options.timeout_s);
  if (options.json) return fmt::print("{}\n", report.dump(-1, ' ', true));
  if (options.drop) return fmt::print("Connection {} was dropped.\n", *options.drop);
  if (options.expire) return fmt::print("Client {} was expired.\n", *options.expire);

  const Report& memory = report.at("memory");
  fmt::print("rdmarpcd {}, process {}, {} calls so far\n", text_at(report, "version"),
             text_at(report, "pid"), text_at(report, "calls"));
  fmt::print("Memory: {} bulk, {} inline and {} in the reply cache, of {}\n",
             size_at(memory, "bulk_bytes"), size_at(memory, "inline_bytes"),
             size_at(memory, "reply_cache_bytes"), size_at(memory, "limit_bytes"));
  if (memory.value("pinned_bytes", std::uint64_t{0}) > 0) {
    fmt::print("Pinned for RDMA devices: {} of {}\n", size_at(memory, "pinned_bytes"),
               size_at(memory, "pinned_limit_bytes"));
  }
  for (const Report& listener : report.at("listeners")) {
    fmt::print("{} {}\n", listener.at("has_device") ? "Listening on" : "Waiting for a device for",
               text_at(listener, "url"));
  }
  if (const Report& reloads = report.at("reloads"); !reloads.at("refusal").is_null()) {
    fmt::print("The last reload was refused: {}\n", text_at(reloads, "refusal"));
  }
  for (const Report& orphan : report.at("orphans")) {
    fmt::print("Still running, though {} has gone: {}\n", text_at(orphan, "peer"),
               call_text(orphan.at("call")));
  }
  for (const Report& share : report.value("exports", Report::array())) print_export(share);
  if (report.contains("nfs4")) print_clients(report.at("nfs4"), options.files);
  if (report.at("connections").empty()) return fmt::print("\nNo connections.\n");
  std::vector<Row> rows{{"ID", "PEER", "PROVIDER", "LOOP", "INLINE", "GRANT", "CALLS", "READS",
                         "QUEUED", "SLOTS", "BUFFERS", "PINNED", "OLDEST CALL"}};
  for (const Report& connection : report.at("connections")) rows.push_back(row_of(connection));
  fmt::print("\n");
  print_table(rows);
}

}  // namespace rdmarpc::cli
