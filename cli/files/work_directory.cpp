#include "cli/files/work_directory.h"

#include <iostream>

#include "cli/files/crew.h"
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
Result<> WorkDirectory::remove_all() const try {
  const auto check = [](const Result<>& removal) {
    if (!is_gone(removal)) throw Exception(removal.error());
  };
  Crew crew;
  check(mount_.list(handle_, [&](nfs::Entry entry) {
    crew.add([&, name = std::move(entry.name)] {
      check(despite_lost_addresses([&] { return mount_.remove(handle_, name); }));
    });
  }));
  crew.finish();
  return despite_lost_addresses([&] { return mount_.remove_directory(parent_, name_); });
} catch (const Exception& failure) {
  return failure.error();
}

}  // namespace rdmarpc::cli
