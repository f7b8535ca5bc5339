#include "cli/files/remote_file.h"

#include <iostream>

#include "cli/files/files.h"
#include "proto/text.h"

namespace rdmarpc::cli {

void check_replaceable(const nfs::Mount& mount, const nfs::File& old, const std::string& path) {
  if (old.attributes.type == nfs::FileType::kSymlink) return;
  if (old.attributes.type != nfs::FileType::kRegular)
    fail_remote("replace", path, {ErrorKind::kFailed, "it is not a regular file"});
  if (!value_or_fail(mount.may_write(old.handle), "replace", path))
    fail_remote("replace", path,
                {ErrorKind::kFailed, "Permission denied, or the export is read-only"});
}

Result<> rename_once(const nfs::Mount& mount, const RemoteName& from, const RemoteName& to,
                     const nfs::File& file) {
  const auto has_name = [&](const RemoteName& name) {
    const Result<nfs::File> there = mount.look_up(name.directory, name.name);
    return there && there->attributes.file_id == file.attributes.file_id;
  };
  bool is_repeat = false;
  Result<> renamed = despite_lost_addresses([&]() -> Result<> {
    if (std::exchange(is_repeat, true) && !has_name(from)) {
      return Error{.kind = ErrorKind::kFailed,
                   .message = "an address was lost, and the file is under neither name",
                   .code = std::make_error_code(std::errc::no_such_file_or_directory)};
    }
    return mount.rename(from.directory, from.name, to.directory, to.name);
  });
  if (renamed || renamed.error().code != std::errc::no_such_file_or_directory) return renamed;
  return has_name(to) ? Result<>() : renamed;
}

RemoteFile::RemoteFile(const nfs::Mount& mount, RemoteName final)
    : mount_(mount), final_(std::move(final)), temporary_(temporary_name()) {}

RemoteFile::~RemoteFile() {
  try {
    const auto remove = [&] { return mount_.remove(final_.directory, temporary_); };
    if (!may_exist_ || despite_lost_addresses(remove)) return;
  } catch (const std::exception&) {  // NOLINT(*-empty-catch): it is reported below.
  }
  if (!file_.handle.empty())
    std::cerr << "rdmarpc: the unfinished " << temporary_ << " may be left on the server, beside "
              << printable(final_.path) << '\n';
}

const nfs::File& RemoteFile::create(std::uint32_t mode) {
  may_exist_ = true;
  // No one else has this name, so a file that exists is from our own call, sent twice.
  file_ = value_or_fail(mount_.create(final_.directory, temporary_, mode, nfs::IfExists::kKeep),
                        "create", final_.path);
  return file_;
}

void RemoteFile::create_symlink(const std::string& target) {
  may_exist_ = true;
  Result<nfs::File> link = despite_lost_addresses(
      [&] { return mount_.make_symlink(final_.directory, temporary_, target); });
  if (!link && link.error().code == std::errc::file_exists)
    link = mount_.look_up(final_.directory, temporary_);
  file_ = value_or_fail(std::move(link), "create", final_.path);
}

bool RemoteFile::link_to(const nfs::File& existing) {
  may_exist_ = true;
  const Result<> linked = despite_lost_addresses(
      [&] { return mount_.async().link(existing.handle, {final_.directory, temporary_}).wait(); });
  const ErrorKind kind = linked ? ErrorKind::kFailed : linked.error().kind;
  if (kind != ErrorKind::kFailed && kind != ErrorKind::kRejected)
    fail_remote("create", final_.path, linked.error());
  if (!linked && linked.error().code != std::errc::file_exists) return false;
  file_ = existing;
  return true;
}

const std::string& RemoteFile::keep() {
  may_exist_ = false;
  return temporary_;
}

void RemoteFile::commit() {
  PostponedSignals::check();
  const RemoteName staged{final_.directory, temporary_, final_.path};
  value_or_fail(rename_once(mount_, staged, final_, file_), "create", final_.path);
  may_exist_ = false;
}

}  // namespace rdmarpc::cli
