#include <sys/stat.h>

#include "nfs/c_api/operations.h"
#include "rpc/c_api/conversions.h"

namespace rdmarpc::nfs::c_api {
namespace {

int errno_of(const Error& error) {
  if (error.code) return error.code.value();
  switch (error.kind) {
    case ErrorKind::kInvalid:
      return EINVAL;
    case ErrorKind::kUnreachable:
      return EHOSTUNREACH;
    case ErrorKind::kDisconnected:
      return ECONNRESET;
    case ErrorKind::kTimedOut:
      return ETIMEDOUT;
    case ErrorKind::kCancelled:
      return ECANCELED;
    case ErrorKind::kNoResources:
      return ENOMEM;
    default:
      return EIO;
  }
}

rdmarpc_nfs_stat to_stat(const Attributes& file) {
  constexpr std::array<std::uint32_t, 8> kTypes{0,       S_IFREG, S_IFDIR,  S_IFBLK,
                                                S_IFCHR, S_IFLNK, S_IFSOCK, S_IFIFO};
  return {.mode = kTypes.at(static_cast<std::size_t>(file.type)) | file.mode,
          .links = file.links,
          .uid = file.uid,
          .gid = file.gid,
          .size = file.size,
          .used = file.used,
          .file_id = file.file_id,
          .accessed_ns = file.accessed.time_since_epoch().count(),
          .modified_ns = file.modified.time_since_epoch().count(),
          .changed_ns = file.changed.time_since_epoch().count()};
}

/// One block, with the names after the entries.
rdmarpc_nfs_entry* to_entries(const std::vector<Entry>& entries) {
  std::size_t bytes = 1;
  for (const Entry& entry : entries) bytes += sizeof(rdmarpc_nfs_entry) + entry.name.size() + 1;
  // NOLINTNEXTLINE(*-no-malloc): a caller in C frees it.
  auto* const all = static_cast<rdmarpc_nfs_entry*>(std::calloc(bytes, 1));
  if (all == nullptr) throw std::bad_alloc();
  auto* name = reinterpret_cast<char*>(all + entries.size());
  std::ranges::transform(entries, all, [&](const Entry& entry) {
    const char* const own = name;
    name = std::ranges::copy(entry.name, name).out + 1;
    return entry.file ? rdmarpc_nfs_entry{own, 0, to_stat(entry.file->attributes)}
                      : rdmarpc_nfs_entry{own, errno_of(entry.file.error()), {}};
  });
  return all;
}

/// Each of these fills in `done`, and returns its result.
struct Delivery {
  const Request& request;
  Files& files;
  rdmarpc_nfs_done& done;

  std::size_t operator()(std::monostate /*nothing*/) const { return request.written; }
  std::size_t operator()(std::size_t size) const { return size; }
  std::size_t operator()(const File& file) const {
    done.stat = to_stat(file.attributes);
    return 0;
  }
  std::size_t operator()(const OpenFile& file) const {
    done.file = files.add(file);
    return (*this)(file.file());
  }
  std::size_t operator()(const std::string& text) const {
    if (text.size() >= request.text.size()) {
      throw Exception({.kind = ErrorKind::kFailed,
                       .message = "the link's target does not fit the buffer",
                       .code = std::make_error_code(std::errc::result_out_of_range)});
    }
    *std::ranges::copy(text, request.text.begin()).out = '\0';
    return text.size();
  }
  std::size_t operator()(const std::vector<Entry>& entries) const {
    done.entries = to_entries(entries);
    return entries.size();
  }
};

}  // namespace

// NOLINTNEXTLINE(*-exception-escape): the last message is too short to need memory.
Outcome current_failure() noexcept try {
  try {
    throw;
  } catch (const Exception& failure) {
    return failure.error();
  } catch (const std::logic_error& failure) {
    return Error{ErrorKind::kInvalid, failure.what()};
  }
} catch (...) {
  return Error{ErrorKind::kNoResources, "out of memory"};
}

// NOLINTNEXTLINE(*-exception-escape): error() is called only for an error.
void complete(const Request& request, Outcome outcome, Files& files,
              rdmarpc_nfs_done& done) noexcept {
  done = {};
  done.tag = request.tag;
  try {
    if (outcome)
      done.result = static_cast<std::int64_t>(std::visit(Delivery{request, files, done}, *outcome));
  } catch (...) {
    outcome = current_failure();
  }
  if (!outcome) {
    done.result = -errno_of(outcome.error());
    rdmarpc::c_api::describe(outcome.error(), &done.error);
  }
  // What is invalid, as in a child of fork(), has not run.
  const bool has_run = outcome || (done.result != -EBUSY && done.error.kind != RDMARPC_INVALID);
  if (request.closed != nullptr && has_run) files.erase(request.closed);
}

}  // namespace rdmarpc::nfs::c_api
