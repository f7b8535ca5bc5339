#include "daemon/export_opener.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "daemon/first_volumes.h"
#include "proto/text.h"

namespace rdmarpc {
namespace {

/// As with mountd, a bind mount within one file system does not count. systemd makes one of every
/// path in ReadWritePaths=.
bool has_file_system_mounted(const std::string& path) {
  const auto place_of = [](const std::string& name) {
    struct statx status{};
    statx(AT_FDCWD, name.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &status);
    return std::pair(std::pair(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
  };
  const auto [device, inode] = place_of(path);
  const auto [outer_device, outer_inode] = place_of(path + "/..");
  return inode != 0 && outer_inode != 0 && (device != outer_device || inode == outer_inode);
}

std::string why_unmounted(const config::Storage& storage) {
  if (storage.mount_point.empty() || has_file_system_mounted(storage.mount_point)) return {};
  return "nothing is mounted on " + in_quotes(storage.mount_point) + " from another file system";
}

bool can_stay(const ExportDirectory& served, const ExportDirectory& wanted) {
  return served.local.files && served.outer.empty() == wanted.outer.empty() &&
         served.storage.stable_inodes == wanted.storage.stable_inodes &&
         served.storage.shared == wanted.storage.shared && !served.local.files->is_replaced();
}

/// Returns why it cannot, or nothing. Throws std::runtime_error.
std::string try_to_open(const nfs::LocalStorage& storage, const std::string& state_directory,
                        const std::string& path, const ExportDirectory& served,
                        ExportDirectory& wanted) {
  const bool is_bound = !wanted.place.empty();
  if (std::error_code ignored; !is_bound)
    wanted.place = std::filesystem::weakly_canonical(path, ignored);
  if (wanted.place.empty()) wanted.place = path;
  if (std::string why = why_unmounted(wanted.storage); !why.empty()) return why;
  if (can_stay(served, wanted)) {
    wanted.local = served.local;
    wanted.salt = served.salt;
    return {};
  }
  if (std::string why = config::why_missing(path); !why.empty()) return why;
  nfs::LocalDirectory local =
      storage.open(path, {wanted.storage.stable_inodes, wanted.storage.shared});
  // It may have been unmounted meanwhile, and this be what lay beneath.
  if (std::string why = why_unmounted(wanted.storage); !why.empty()) return why;
  if (is_bound && local.real_path != wanted.place) {
    return fmt::format("a symbolic link now leads it to {}", in_quotes(local.real_path));
  }
  if (!wanted.outer.empty() && !local.is_mount_root) return "another mount hides it";
  // Users can mount things without end, so those are not recorded.
  const bool is_first =
      wanted.outer.empty() && is_first_volume(state_directory, path, local.volume);
  wanted.salt = is_first ? "" : local.volume;
  wanted.local = std::move(local);
  return {};
}

bool is_ready(const std::future<ExportDirectory>& result, std::chrono::seconds patience = {}) {
  return result.wait_for(patience) == std::future_status::ready;
}

}  // namespace

ExportDirectory ExportOpener::open(const std::string& path, ExportDirectory wanted,
                                   const ExportDirectory& served, std::chrono::seconds patience) {
  std::erase_if(unanswered_, [](const auto& each) { return is_ready(each.second); });
  if (!unanswered_.contains(path)) {
    std::promise<ExportDirectory> promise;
    std::future<ExportDirectory> result = promise.get_future();
    // It has copies of all that it uses, since it may never end.
    std::thread opener([promise = std::move(promise), storage = storage_, state = state_directory_,
                        path, served, wanted]() mutable {
      try {
        wanted.why_absent = try_to_open(storage, state, path, served, wanted);
      } catch (const std::exception& error) {
        wanted.why_absent = error.what();
        wanted.is_refused = true;
      }
      promise.set_value(std::move(wanted));
    });
    if (is_ready(result, patience)) {
      opener.join();
      return result.get();
    }
    opener.detach();
    unanswered_[path] = std::move(result);
  }
  if (wanted.place.empty()) wanted.place = served.place.empty() ? path : served.place;
  wanted.local = served.local;
  wanted.salt = served.salt;
  wanted.is_silent = true;
  if (!wanted.local.files) wanted.why_absent = "its file system does not answer";
  return wanted;
}

}  // namespace rdmarpc
