// From an rdmarpc_nfs_op to the C++ client's operation, and from its outcome to an
// rdmarpc_nfs_done.
#pragma once

#include <rdmarpc/nfs_async.h>
#include <rdmarpc/rdmarpc_nfs.h>

#include <list>
#include <mutex>

struct rdmarpc_nfs_file {
  rdmarpc::nfs::OpenFile file;
  std::list<rdmarpc_nfs_file>::iterator self{};
};

namespace rdmarpc::nfs::c_api {

using Operation = std::variant<Pending<>, Pending<std::size_t>, Pending<File>, Pending<OpenFile>,
                               Pending<std::string>, Pending<std::vector<Entry>>>;
using Outcome = Result<
    std::variant<std::monostate, std::size_t, File, OpenFile, std::string, std::vector<Entry>>>;

template <typename T>
Outcome to_outcome(Result<T> result) {
  if (!result) return result.error();
  return {*std::move(result)};
}

/// The handles of a mount's open files. For any thread.
class Files {
 public:
  rdmarpc_nfs_file* add(OpenFile file);
  void erase(rdmarpc_nfs_file* file);

 private:
  std::mutex mutex_;
  std::list<rdmarpc_nfs_file> all_;
};

/// What the completion of an operation needs to know of it.
struct Request {
  Request() = default;
  explicit Request(const rdmarpc_nfs_op& op) noexcept;

  std::uint64_t tag = 0;
  std::size_t written = 0;
  rdmarpc_nfs_file* closed = nullptr;
  std::span<char> text;
};

/// Throws std::invalid_argument.
Operation prepare(const AsyncMount& mount, const rdmarpc_nfs_op& op);
void complete(const Request& request, Outcome outcome, Files& files,
              rdmarpc_nfs_done& done) noexcept;
/// For a catch block.
Outcome current_failure() noexcept;

}  // namespace rdmarpc::nfs::c_api
