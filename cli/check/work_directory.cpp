#include "cli/check/work_directory.h"

#include <iostream>

#include "cli/files/files.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

bool is_gone(const Result<>& removal) {
  return removal || removal.error().code == std::errc::no_such_file_or_directory;
}

}  // namespace

WorkDirectory::WorkDirectory(const nfs::Location& parent, const RemoteOptions& options)
    : mount_(open_mount(parent, options)),
      parent_(value_or_fail(mount_.find(parent.path), "find", parent.path).handle),
      name_(temporary_name()),
      path_(std::filesystem::path(parent.path) / name_) {
  Result<nfs::File> made = mount_.make_directory(parent_, name_, 0700);
  // No one else has this name, so a directory that exists is from our own call, sent twice.
  if (!made && made.error().code == std::errc::file_exists) made = mount_.look_up(parent_, name_);
  // Without an answer, the call may have run all the same.
  if (!made && made.error().kind != ErrorKind::kFailed)
    std::ignore = mount_.remove_directory(parent_, name_);
  handle_ = value_or_fail(std::move(made), "make a directory in", parent.path).handle;
}

WorkDirectory::~WorkDirectory() {
  try {
    remove();
  } catch (const std::exception& failure) {
    std::cerr << "rdmarpc: " << name_ << " may be left on the server: " << failure.what() << '\n';
  }
}

bool WorkDirectory::remove() {
  if (!std::exchange(exists_, false)) return true;
  const Result<> removed = remove_all();
  if (is_gone(removed)) return true;
  std::cerr << "rdmarpc: " << in_quotes(path_)
            << " may be left on the server: " << printable(removed.error().message) << '\n';
  return false;
}

/// It stops at the first failure, so that a server that has hung costs one timeout.
Result<> WorkDirectory::remove_all() const {
  std::vector<std::string> names;
  Result<> done =
      mount_.list(handle_, [&](nfs::Entry entry) { names.push_back(std::move(entry.name)); });
  for (const std::string& name : names) {
    if (is_gone(done)) done = mount_.remove(handle_, name);
  }
  return is_gone(done) ? mount_.remove_directory(parent_, name_) : done;
}

}  // namespace rdmarpc::cli
