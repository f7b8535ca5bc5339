#pragma once

#include <map>
#include <tuple>

#include <rdmarpc/server.h>

#include "rpc/channel/server_call.h"
#include "rpc/workers.h"

namespace rdmarpc::detail {

/// Takes a call to its handler, or gives it the rejection that RFC 5531 names.
/// For the loop's thread, but for wait_idle().
class Dispatcher {
 public:
  /// `report` is told, on any thread, of each exception from a handler.
  Dispatcher(std::uint32_t workers, std::function<void(std::string)> report)
      : report_(std::move(report)), workers_(workers) {}

  /// Without a number, the handler gets the procedures that have none of their own.
  /// False if there is such a handler already.
  bool add(std::uint32_t program, std::uint32_t version, std::optional<std::uint32_t> number,
           Server::Handler handler, RunOn place);
  /// False if the procedure has no handler of its own.
  bool configure(const Procedure& procedure, ProcedureOptions options);
  [[nodiscard]] bool needs_order(Bytes message) const;
  void dispatch(channel::ServerCallHandle call);

  /// Bounds the calls that wait for a worker and have lost their connection, which no credit does.
  void drop_orphans();
  /// Drops all calls that wait for a worker.
  void cancel();
  bool wait_idle(transport::Duration time);

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;
  struct Entry {
    mutable Server::Handler handler;
    RunOn place = RunOn::kLoop;
    mutable ProcedureOptions options{};
  };

  [[nodiscard]] const Entry* find(const Procedure& procedure) const;
  /// Nothing for procedure 0 of a version that is served.
  [[nodiscard]] std::optional<Rejection> why_missing(const Procedure& procedure) const;
  void take_shortcut(const Entry& entry, channel::ServerCall& call, Request& request) const;
  void run(const Entry& entry, Request request) const;
  /// Runs the application's code, and reports what that throws.
  template <typename Code>
  void guard(Procedure called, Code code) const;

  std::function<void(std::string)> report_;
  std::map<Key, Entry> handlers_;
  Workers workers_;
  Workers in_order_{1};
};

}  // namespace rdmarpc::detail
