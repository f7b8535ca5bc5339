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
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}

std::string temporary_name() {
  std::random_device random;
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

void replace_with_symlink(const fs::path& path, const std::string& target) {
  const fs::path temporary = path.parent_path() / temporary_name();
  if (symlink(target.c_str(), temporary.c_str()) != 0) fail_local("create", path);
  if (std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(temporary.c_str());
  errno = error;
  fail_local("create", path);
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

std::optional<std::uint64_t> InputFile::size() const {
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

}  // namespace rdmarpc::cli
