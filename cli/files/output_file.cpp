#include "cli/files/output_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "cli/files/acl.h"
#include "cli/files/kept_attributes.h"

namespace rdmarpc::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;
constexpr std::array<std::byte, 4096> kZeroBlock{};

}  // namespace

OutputFile::OutputFile(const fs::path& path, const OutputOptions& options)
    : path_(path), options_(options) {
  struct stat existing{};
  const bool exists = (options.follows ? stat : lstat)(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT && path != "-") fail_local("create", path);
  if (options.follows) {
    if (open_directly(exists ? &existing : nullptr)) return;
    follow_links();
  }
  // The kernel narrows a new file's mode by the directory's default ACL.
  if (!exists || !S_ISREG(existing.st_mode)) {
    create_temporary(options.mode);
    return;
  }
  if (access(path.c_str(), W_OK) != 0) fail_local("write", path);
  create_temporary(S_IRUSR | S_IWUSR);
  if (!options.attributes.mode) take_permissions(existing);
}

bool OutputFile::open_directly(const struct stat* existing) {
  // Such as /dev/stdout, which the shell may have opened for appending.
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open{};
    if (path_ == "-" || (existing != nullptr && fstat(standard, &open) == 0 &&
                         open.st_dev == existing->st_dev && open.st_ino == existing->st_ino)) {
      file_ = open_file("-", "wb", standard);
      return true;
    }
  }
  if (existing != nullptr && !S_ISREG(existing->st_mode))
    file_ = open_file(path_, "wb", STDOUT_FILENO);
  return file_ != nullptr;
}

/// A symbolic link stays, and its target is replaced or made.
void OutputFile::follow_links() {
  std::error_code absent;
  for (int links = 0; fs::is_symlink(path_, absent); ++links) {
    errno = ELOOP;
    if (links == kMaxLinks) fail_local("create", path_);
    path_ = path_.parent_path() / link_target(path_);
  }
}

void OutputFile::create_temporary(std::uint32_t mode) {
  int fd = -1;
  temporary_.emplace(path_, [&](const char* name) {
    fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd >= 0;
  });
  file_ = stream_on(fd, "wb", path_);
}

void OutputFile::take_permissions(const struct stat& old) {
  const int fd = fileno(file_.get());
  const nfs::Acl acl = read_acl(path_, old.st_mode);
  const bool has_group = fchown(fd, UINT32_MAX, old.st_gid) == 0;
  write_acl(fd, has_group ? acl : for_another_group(acl), path_);
  // Only root may give a file away; anyone else's copy is their own.
  std::ignore = fchown(fd, old.st_uid, UINT32_MAX);
}

void OutputFile::write(Bytes data) {
  const bool sparse = options_.sparse && temporary_;
  const auto zeros_at = [&](std::size_t offset) {
    return sparse && data.size() - offset >= kZeroBlock.size() &&
           std::memcmp(&data[offset], kZeroBlock.data(), kZeroBlock.size()) == 0;
  };
  while (!data.empty()) {
    const bool hole = zeros_at(0);
    std::size_t size = 0;
    while (size < data.size() && zeros_at(size) == hole)
      size = std::min(size + kZeroBlock.size(), data.size());
    if (hole ? fseeko(file_.get(), static_cast<off_t>(size), SEEK_CUR) != 0
             : std::fwrite(data.data(), 1, size, file_.get()) != size) {
      fail_local("write", path_);
    }
    data = data.subspan(size);
  }
}

void OutputFile::commit() {
  const int fd = fileno(file_.get());
  if (std::fflush(file_.get()) != 0) fail_local("write", path_);
  if (options_.sparse && temporary_ && ftruncate(fd, ftello(file_.get())) != 0)
    fail_local("write", path_);
  if (temporary_ && options_.attributes.modified)
    keep_local_attributes(fd, options_.attributes, path_);
  flush_to_disk(fd, path_);
  if (std::fclose(file_.release()) != 0) fail_local("write", path_);
  if (!temporary_) return;
  temporary_->commit();
  if (options_.flushes_directory) flush_directory(path_.parent_path());
}

}  // namespace rdmarpc::cli
