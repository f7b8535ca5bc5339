// One call, from its arguments to its reply.
//
// A procedure is a struct that holds what the file system is given and what that gives back, so
// that both last if it answers later. It has:
//
//   kMethod                     the method that it calls
//   int start(context, args)    checks the arguments, and returns what that method returns
//   finish(context, results)    fills in zeroed results after a success
//
// and may have `explain(context, error, results)`, for an errno value that means more to it than to
// others, and `add_bytes(traffic)`, if it moves data. Each may throw Refusal; but after a change,
// finish() must not.
#pragma once

#include <nfs3.rdmarpc.h>

#include "nfs/protocol/nfs3_status.h"
#include "nfs/server/shares.h"
#include "nfs/server/v3/context.h"

namespace rdmarpc::nfs::v3 {

/// Results with nothing but a status.
template <typename Results>
Results only(nfsstat3 status) {
  Results results{};
  std::memset(&results, 0, sizeof results);  // Every arm of its union.
  results.status = status;
  return results;
}

/// Holds the results of a change, which have no bulk data, without allocating.
class SmallResults final : public Encoder {
 public:
  SmallResults() { restart(storage_); }
  void bulk_pieces(std::span<const Bytes> /*pieces*/) override { require(false); }

 private:
  std::array<std::byte, 512> storage_{};
};

template <typename Results>
void send(Request request, const Results& results, const xdr::Codec<Results>& codec) {
  // These changes have results that outgrow the buffer that a reply starts with. If there is no
  // memory for a larger one, the status goes alone, since all the rest is optional.
  if constexpr (std::is_same_v<Results, CREATE3res> || std::is_same_v<Results, RENAME3res>) {
    SmallResults whole;  // NOLINT(*-const-correctness): a false finding.
    codec.encode(whole, results);
    try {
      request.results().fixed(whole.written());
    } catch (const std::bad_alloc&) {
      codec.encode(request.results(), only<Results>(results.status));
    }
  } else {
    codec.encode(request.results(), results);
  }
  std::move(request).reply();
}

/// The thread that starts it owns it, and so does a Completion. The reply goes when the last of
/// them lets go, so a file system may complete it on another thread before its method has returned.
template <typename Procedure, typename Args, typename Results>
class Job final : private server::OwnedRequest,
                  public Context,
                  public server::Shares::Call,
                  public std::enable_shared_from_this<Job<Procedure, Args, Results>> {
 public:
  Job(Request& request, const Args& args, const xdr::Codec<Results>& codec,
      std::shared_ptr<const server::CurrentExports> service, Errand errand)
      : OwnedRequest{std::move(request)},
        Context(owned, std::move(service), std::move(errand)),
        args_(args),
        codec_(codec) {}

  ~Job() {
    try {
      if (owned) answer();
    } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): the request answers SYSTEM_ERR.
    }
  }

  void run() override {
    try {
      const int error = procedure_.start(*this, args_);
      if (is_deferred_) return;
      error_ = error;
      needs_worker_ = error == EAGAIN;
    } catch (const Refusal& refusal) {
      refusal_ = refusal.status();
      needs_worker_ = refusal.status() == NFS3ERR_JUKEBOX;
    } catch (const std::bad_alloc&) {
      if (!is_deferred_) error_ = ENOMEM;
    }
  }
  void turn_away() override { refusal_ = NFS3ERR_JUKEBOX; }
  [[nodiscard]] bool caller_is_gone() const override { return owned.caller_is_gone(); }
  [[nodiscard]] std::string describe() const override { return summary(); }

  /// Gives the request back if it needs a thread that may wait.
  Request try_on_loop() {
    may_wait = false;
    run();
    return needs_worker_ ? std::move(owned) : Request();
  }

  Completion later() override {
    is_deferred_ = true;
    return [job = this->shared_from_this()](int error) mutable {
      std::exchange(job, nullptr)->error_ = error;
    };
  }

 private:
  void answer() {
    auto results = only<Results>(NFS3_OK);
    nfsstat3 error = NFS3_OK;
    try {
      error = fill(results);
    } catch (const Refusal& refusal) {
      error = refusal.status();
    }
    Traffic traffic{.calls = 1};
    if (error != NFS3_OK) {
      results = only<Results>(error);
      traffic.errors = 1;
      owned.count_as_error();
      if (error == NFS3ERR_JUKEBOX) owned.count_as_not_run();
    } else if constexpr (requires { &Procedure::add_bytes; }) {
      procedure_.add_bytes(traffic);
    }
    count(traffic, error);
    send(std::move(owned), results, codec_);
  }

  /// Returns the error that is to be sent instead of `results`, or NFS3_OK.
  nfsstat3 fill(Results& results) {
    if (refusal_) return *refusal_;
    if (error_ == 0) {
      procedure_.finish(*this, results);
      return NFS3_OK;
    }
    if constexpr (requires { &Procedure::explain; }) procedure_.explain(*this, error_, results);
    return results.status != NFS3_OK ? NFS3_OK : status_for(error_);
  }

  const Args& args_;
  const xdr::Codec<Results>& codec_;
  Procedure procedure_;
  std::optional<nfsstat3> refusal_;
  int error_ = EIO;  ///< It stays so if the file system throws, or drops its Completion.
  bool is_deferred_ = false;
  bool needs_worker_ = false;
};

}  // namespace rdmarpc::nfs::v3
