#include "cli/files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <random>

#include "cli/command.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;
constexpr std::array<std::byte, 4096> kZeroBlock{};

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
std::atomic<const char*> unfinished_file = nullptr;

extern "C" void remove_and_die(int signal) {
  if (const char* const path = unfinished_file) unlink(path);
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

void remove_on_signals(const char* path) {
  unfinished_file = path;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, remove_and_die) == SIG_IGN) std::ignore = std::signal(signal, SIG_IGN);
  }
}

FileHandle open_file(const fs::path& path, const char* mode, int standard) {
  const int copy = path == "-" ? dup(standard) : 0;
  if (copy < 0) fail_local("open", path);
  FileHandle file(path == "-" ? fdopen(copy, mode) : std::fopen(path.c_str(), mode));
  if (!file) fail_local("open", path);
  return file;
}

}  // namespace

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

OutputFile::OutputFile(const fs::path& path, const OutputOptions& options) : path_(path) {
  struct stat existing{};
  const bool exists = (options.follows ? stat : lstat)(path.c_str(), &existing) == 0;
  if (options.follows) {
    if (open_directly(exists ? &existing : nullptr)) return;
    follow_links();
  }
  const bool replaces = exists && S_ISREG(existing.st_mode);
  if (replaces && access(path.c_str(), W_OK) != 0) fail_local("write", path);
  create_temporary();
  sparse_ = options.sparse;
  // Only root may give a file away; anyone else's copy is their own.
  const int fd = fileno(file_.get());
  std::uint32_t mode = options.mode;
  if (replaces) {
    const bool has_group = fchown(fd, existing.st_uid, existing.st_gid) == 0 ||
                           fchown(fd, UINT32_MAX, existing.st_gid) == 0;
    mode = has_group ? existing.st_mode & ACCESSPERMS : without_group(existing.st_mode);
  }
  fchmod(fd, mode);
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

void OutputFile::create_temporary() {
  std::string name = path_.parent_path() / ".rdmarpc-XXXXXX";
  const int fd = mkstemp(name.data());
  if (fd < 0) fail_local("create", path_);
  temporary_ = std::move(name);
  remove_on_signals(temporary_.c_str());
  file_.reset(fdopen(fd, "wb"));
}

OutputFile::~OutputFile() {
  if (unfinished_file.exchange(nullptr) != nullptr) unlink(temporary_.c_str());
}

void OutputFile::write(Bytes data) {
  const auto zeros_at = [&](std::size_t offset) {
    return sparse_ && data.size() - offset >= kZeroBlock.size() &&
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
  if (sparse_ && ftruncate(fileno(file_.get()), ftello(file_.get())) != 0)
    fail_local("write", path_);
  if (std::fclose(file_.release()) != 0) fail_local("write", path_);
  if (!temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_local("create", path_);
  }
  unfinished_file = nullptr;
}

}  // namespace rdmarpc::cli
