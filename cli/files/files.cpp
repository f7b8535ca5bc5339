#include "cli/files/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "cli/command.h"
#include "proto/text.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::cli {

namespace fs = std::filesystem;

void fail_local(std::string_view action, const fs::path& path) {
  const std::string cause = std::system_category().message(errno);
  throw Failure(ExitCode::kFailed,
                fmt::format("cannot {} {}: {}", action, in_quotes(path.native()), cause));
}

std::uint32_t current_umask() {
  // Only once, since other threads may later be making files.
  static const mode_t mask = [] {
    const mode_t found = umask(0);
    umask(found);
    return found;
  }();
  return mask;
}

std::string temporary_name() {
  thread_local std::random_device random;  // Making one is slow in a virtual machine.
  return fmt::format(".rdmarpc-{:08x}{:08x}", random(), random());
}

std::vector<fs::path> list_directory(const fs::path& path) try {
  std::vector<fs::path> paths(fs::directory_iterator(path), fs::directory_iterator{});
  std::ranges::sort(paths);
  return paths;
} catch (const fs::filesystem_error& error) {
  errno = error.code().value();
  fail_local("list", path);
}

std::string link_target(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::read_symlink(path, error);
  errno = error.value();
  if (error) fail_local("read", path);
  return target;
}

nfs::Attributes attributes_of(const struct stat& status) {
  constexpr std::uint64_t kStatBlockBytes = 512;
  const auto time = [](timespec given) {
    // Nanoseconds in 64 bits reach 292 years each way.
    constexpr time_t kMostSeconds = INT64_MAX / std::nano::den - 1;
    return nfs::Time(std::chrono::seconds(std::clamp(given.tv_sec, -kMostSeconds, kMostSeconds)) +
                     std::chrono::nanoseconds(given.tv_nsec));
  };
  nfs::FileType type = S_ISREG(status.st_mode) ? nfs::FileType::kRegular : nfs::FileType::kFifo;
  if (S_ISDIR(status.st_mode)) type = nfs::FileType::kDirectory;
  if (S_ISLNK(status.st_mode)) type = nfs::FileType::kSymlink;
  return {.type = type,
          .mode = status.st_mode & ALLPERMS,
          .links = static_cast<std::uint32_t>(status.st_nlink),
          .uid = status.st_uid,
          .gid = status.st_gid,
          .size = static_cast<std::uint64_t>(status.st_size),
          .used = static_cast<std::uint64_t>(status.st_blocks) * kStatBlockBytes,
          .file_id = status.st_ino,
          .accessed = time(status.st_atim),
          .modified = time(status.st_mtim),
          .changed = time(status.st_ctim)};
}

void flush_to_disk(int fd, const fs::path& path) {
  // A pipe, a terminal and some file systems have nothing to flush.
  if (fsync(fd) != 0 && errno != EINVAL && errno != ENOTSUP) fail_local("write", path);
}

void flush_directory(const fs::path& path) {
  const transport::Descriptor directory(
      open((path / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // A directory that may be written but not read cannot be flushed.
  if (!directory && errno == EACCES) return;
  if (!directory) fail_local("write", path / ".");
  flush_to_disk(directory.get(), path / ".");
}

FileHandle stream_on(int fd, const char* mode, const fs::path& path) {
  if (fd < 0) fail_local("open", path);
  FileHandle file(fdopen(fd, mode));
  if (file) return file;
  const transport::Descriptor unused(fd);
  fail_local("open", path);
}

FileHandle open_file(const fs::path& path, const char* mode, int standard) {
  if (path == "-") return stream_on(dup(standard), mode, path);
  FileHandle file(std::fopen(path.c_str(), mode));
  if (!file) fail_local("open", path);
  return file;
}

void CloseFile::operator()(std::FILE* file) const { std::ignore = std::fclose(file); }

InputFile::InputFile(const fs::path& path)
    : path_(path), file_(open_file(path, "rb", STDIN_FILENO)) {}

Bytes InputFile::read(MutableBytes buffer) {
  const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file_.get());
  if (std::ferror(file_.get()) != 0) fail_local("read", path_);
  return buffer.first(size);
}

std::optional<Extent> InputFile::seek_data(std::uint64_t offset) {
  // Flushing makes the stream forget its buffer and its position, which lseek() is about to move.
  const int fd = fileno(file_.get());
  if (fd < 0 || std::fflush(file_.get()) != 0) fail_local("read", path_);
  const off_t start = lseek(fd, static_cast<off_t>(offset), SEEK_DATA);
  if (start < 0 && errno == ENXIO) return std::nullopt;
  const off_t end = start < 0 ? start : lseek(fd, start, SEEK_HOLE);
  if (end < 0 || fseeko(file_.get(), start, SEEK_SET) != 0) fail_local("read", path_);
  return Extent{static_cast<std::uint64_t>(start), static_cast<std::uint64_t>(end - start)};
}

struct stat InputFile::status() const {
  struct stat found{};
  if (fstat(fileno(file_.get()), &found) != 0) fail_local("read", path_);
  return found;
}

std::optional<std::uint64_t> InputFile::size() const {
  const struct stat found = status();
  if (!S_ISREG(found.st_mode)) return std::nullopt;
  return found.st_size;
}

}  // namespace rdmarpc::cli
