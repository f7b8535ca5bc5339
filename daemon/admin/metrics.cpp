#include "daemon/admin/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>
#include <spdlog/spdlog.h>

#include "daemon/admin/procedure_names.h"
#include "proto/text.h"

namespace rdmarpc {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

double as_seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(time).count();
}

class Families {
 public:
  /// Its name says whether it is a counter.
  Families& start(const std::string& name, std::string help) {
    all.push_back({"rdmarpc_" + name,
                   std::move(help),
                   name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge,
                   {}});
    return *this;
  }
  Families& add(auto value, Labels labels = {}) {
    ClientMetric& metric = all.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return *this;
  }

  std::vector<MetricFamily> all;
};

Labels labels_of(const ProcedureStatistics& statistics) {
  const ProcedureName name =
      name_of(statistics.procedure.value_or(Procedure())).value_or(ProcedureName{"other", "other"});
  return {{"program", std::string(name.program)}, {"procedure", std::string(name.procedure)}};
}

void add_procedures(Families& out, const std::vector<ProcedureStatistics>& procedures) {
  out.start("calls_total", "Calls answered.");
  for (const ProcedureStatistics& each : procedures) out.add(each.calls, labels_of(each));
  out.start("call_errors_total", "Calls answered with an RPC rejection, or an NFS or MOUNT error.");
  for (const ProcedureStatistics& each : procedures) out.add(each.errors, labels_of(each));
  out.start("call_duration_seconds", "From a call's arrival until its reply is ready.");
  out.all.back().type = MetricType::Histogram;
  for (const ProcedureStatistics& each : procedures) {
    ClientMetric::Histogram& histogram =
        out.add(0, labels_of(each)).all.back().metric.back().histogram;
    histogram.sample_sum = as_seconds(each.time);
    for (std::size_t i = 0; i < each.latencies.size(); ++i) {
      histogram.sample_count += each.latencies.at(i);
      histogram.bucket.push_back(
          {histogram.sample_count, i < kLatencyBounds.size()
                                       ? as_seconds(std::chrono::microseconds(kLatencyBounds.at(i)))
                                       : std::numeric_limits<double>::infinity()});
    }
  }
}

void add_totals(Families& out, const ServerStatistics& totals) {
  out.start("wait_seconds_total", "Time that calls have spent in waits that have ended.");
  for (std::size_t i = 0; i < kWaitNames.size(); ++i)
    out.add(as_seconds(totals.waited.at(i)), {{"resource", std::string(kWaitNames.at(i))}});
  out.start("calls_in_progress", "Calls that have arrived, and whose reply has not gone.")
      .add(totals.calls_in_progress + totals.orphaned_calls);
  out.start("chunks_total", "Calls with Read chunks, and Write and Reply chunks used.")
      .add(totals.chunks.read, {{"kind", "read"}})
      .add(totals.chunks.write, {{"kind", "write"}})
      .add(totals.chunks.reply, {{"kind", "reply"}});
  out.start("transport_errors_total", "Calls answered with ERR_CHUNK or ERR_VERS.")
      .add(totals.chunks.errors);
  out.start("rdma_operations_total", "Work requests posted.")
      .add(totals.transport.sends, {{"kind", "send"}})
      .add(totals.transport.reads, {{"kind", "read"}})
      .add(totals.transport.writes, {{"kind", "write"}});
  out.start("registrations_total", "Registrations of memory with RDMA devices.")
      .add(totals.transport.registrations);
  out.start("copied_bytes_total", "Bulk data copied in user space.")
      .add(totals.transport.copied_bytes);
  out.start("pinned_bytes", "Memory pinned for RDMA devices, queues included.")
      .add(totals.pinned_bytes);
  out.start("memory_bytes", "The used parts of the memory budget.")
      .add(totals.memory_bytes, {{"use", "bulk"}})
      .add(totals.inline_bytes, {{"use", "inline"}})
      .add(totals.reply_cache_bytes, {{"use", "reply_cache"}});
  out.start("connections", "Open connections.").add(totals.connections);
  out.start("connections_accepted_total", "Connections accepted.").add(totals.connections_accepted);
  out.start("connections_refused_total", "Connections refused at a limit.")
      .add(totals.connections_refused);
  out.start("reply_cache_hits_total", "Calls that were sent again, and not run again.")
      .add(totals.reply_cache_hits);
}

/// A wait counts in the totals only when it ends, so this is what shows a stall.
void add_oldest_call(Families& out, const Server& server) {
  std::chrono::nanoseconds oldest{};
  for (const ConnectionStatus& each : server.connections())
    oldest = std::max(oldest, each.oldest_call.value_or(CallStatus()).age);
  for (const OrphanStatus& each : server.orphans()) oldest = std::max(oldest, each.call.age);
  out.start("oldest_call_seconds", "The age of the oldest call in progress.")
      .add(as_seconds(oldest));
}

/// Clients get no labels, since anyone can make more of them. With `crossmnt`, exports can be many.
void add_exports(Families& out, const std::vector<nfs::ExportStatus>& exports) {
  constexpr std::size_t kMostLabels = 1024;
  struct Sums {
    nfs::Traffic traffic;
    std::map<std::string, std::uint64_t> errors;
    bool is_served = true;
    bool is_stalled = false;
  };
  std::map<std::string, Sums> by_label;
  for (const nfs::ExportStatus& share : exports) {
    Sums& sums = by_label[by_label.size() < kMostLabels ? printable(share.path) : "other"];
    sums.traffic.calls += share.traffic.calls;
    sums.traffic.read_bytes += share.traffic.read_bytes;
    sums.traffic.written_bytes += share.traffic.written_bytes;
    for (const auto& [code, count] : share.errors) sums.errors[code] += count;
    sums.is_served =
        sums.is_served && share.presence == nfs::Presence::kPresent && !share.is_replaced;
    sums.is_stalled = sums.is_stalled || share.is_stalled;
  }
  out.start("export_calls_total", "NFS calls answered.");
  for (const auto& [path, sums] : by_label) out.add(sums.traffic.calls, {{"export", path}});
  out.start("export_bytes_total", "Data of READ and WRITE.");
  for (const auto& [path, sums] : by_label) {
    out.add(sums.traffic.read_bytes, {{"export", path}, {"direction", "read"}})
        .add(sums.traffic.written_bytes, {{"export", path}, {"direction", "written"}});
  }
  out.start("export_errors_total", "NFS calls answered with an error.");
  for (const auto& [path, sums] : by_label) {
    for (const auto& [code, count] : sums.errors)
      out.add(count, {{"export", path}, {"code", code}});
  }
  out.start("export_served", "0 while its directory or its mount is missing.");
  for (const auto& [path, sums] : by_label) out.add(sums.is_served, {{"export", path}});
  out.start("export_stalled", "1 while one of its calls has been running for 2 seconds.");
  for (const auto& [path, sums] : by_label) out.add(sums.is_stalled, {{"export", path}});
}

class Collector final : public prometheus::Collectable {
 public:
  Collector(const Server& server, ExportSource exports)
      : server_(server), exports_(std::move(exports)) {}

  [[nodiscard]] std::vector<MetricFamily> Collect() const override {
    Families out;
    add_procedures(out, server_.procedures());
    add_totals(out, server_.statistics());
    add_oldest_call(out, server_);
    add_exports(out, exports_());
    return std::move(out.all);
  }

 private:
  const Server& server_;
  ExportSource exports_;
};

}  // namespace

MetricsEndpoint::MetricsEndpoint(const Server& server, ExportSource exports,
                                 const std::string& address) try
    : collector_(std::make_shared<Collector>(server, std::move(exports))),
      exposer_(std::make_unique<prometheus::Exposer>(std::vector<std::string>{
          "listening_ports", address, "num_threads", "2", "request_timeout_ms", "2000"})) {
  exposer_->RegisterCollectable(collector_);
  spdlog::info("metrics are at http://{}:{}/metrics", address.substr(0, address.rfind(':')),
               exposer_->GetListeningPorts().at(0));
} catch (const std::exception&) {
  throw std::runtime_error(fmt::format(
      "cannot serve metrics on {}: the port is taken, or the address is not this host's{}", address,
      address.starts_with('[')
          ? ", or the civetweb library is built without IPv6, as Debian 12's is"
          : ""));
}

MetricsEndpoint::~MetricsEndpoint() = default;

}  // namespace rdmarpc
