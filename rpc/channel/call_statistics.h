#pragma once

#include "rpc/channel/server_call.h"

namespace rdmarpc::channel {

/// What one loop of a server counts about its calls. For that loop's thread.
struct CallStatistics {
  /// For a call that is about to leave its stage.
  void end_stage(ServerCall& call) {
    if (measures_time) call.progress.add_stage_to(waited, call.loop->now());
  }
  /// For a call that has just come back from its handler.
  void count_answer(const ServerCall& call) const {
    ProcedureStatistics* const procedure = call.handling.statistics;
    if (procedure == nullptr) return;
    ++procedure->calls;
    if (call.handling.failed) ++procedure->errors;
    if (measures_time) add_latency(*procedure, call.progress);
  }

  bool measures_time = false;
  ByWait<transport::Duration> waited{};
  ChunkCounts chunks{};

 private:
  static void add_latency(ProcedureStatistics& procedure, const Progress& progress);
};

CallStatus status_of(const ServerCall& call);

}  // namespace rdmarpc::channel
