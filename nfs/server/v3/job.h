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
// others. Each may throw Refusal; but after a change, finish() must not.
#pragma once

#include <nfs3.rdmarpc.h>

#include "nfs/protocol/nfs3_status.h"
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

/// A base of Job only so that the request is there before the Context that refers to it.
struct OwnedRequest {
  Request owned;
};

/// The thread that starts it owns it, and so does a Completion. The reply goes when the last of
/// them lets go, so a file system may complete it on another thread before its method has returned.
template <typename Procedure, typename Results>
class Job final : private OwnedRequest,
                  public Context,
                  public std::enable_shared_from_this<Job<Procedure, Results>> {
 public:
  Job(Request& request, const xdr::Codec<Results>& codec,
      std::shared_ptr<const server::CurrentExports> service,
      std::shared_ptr<const server::Exports> exports)
      : OwnedRequest{std::move(request)},
        Context(owned, std::move(service), std::move(exports)),
        codec_(codec) {}

  ~Job() {
    try {
      if (owned) answer();
    } catch (const std::bad_alloc&) {  // NOLINT(*-empty-catch): the request answers SYSTEM_ERR.
    }
  }

  /// Gives the request back if it needs a thread that may wait.
  template <typename Args>
  Request start(const Args& args) {
    try {
      const int error = procedure_.start(*this, args);
      if (is_deferred_) return {};
      if (error == EAGAIN && !may_wait) return std::move(owned);
      error_ = error;
    } catch (const Refusal& refusal) {
      refusal_ = refusal.status();
    } catch (const std::bad_alloc&) {
      if (!is_deferred_) error_ = ENOMEM;
    }
    return {};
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
    try {
      fill(results);
    } catch (const Refusal& refusal) {
      results = only<Results>(refusal.status());
      owned.count_as_error();
    }
    send(std::move(owned), results, codec_);
  }

  void fill(Results& results) {
    if (refusal_) throw Refusal(*refusal_);
    if (error_ == 0) return procedure_.finish(*this, results);
    if constexpr (requires { &Procedure::explain; }) procedure_.explain(*this, error_, results);
    if (results.status != NFS3_OK) return;
    results.status = status_for(error_);
    owned.count_as_error();
  }

  const xdr::Codec<Results>& codec_;
  Procedure procedure_;
  std::optional<nfsstat3> refusal_;
  int error_ = EIO;  ///< It stays so if the file system throws, or drops its Completion.
  bool is_deferred_ = false;
};

}  // namespace rdmarpc::nfs::v3
