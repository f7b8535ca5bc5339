#include "cli/files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "cli/command.h"

namespace rdmarpc::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
std::atomic<const char*> unfinished_file = nullptr;

extern "C" void remove_and_die(int signal) {
  if (const char* const path = unfinished_file) unlink(path);
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

void remove_on_signals(const char* path) {
  unfinished_file = path;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, remove_and_die) == SIG_IGN) std::ignore = std::signal(signal, SIG_IGN);
  }
}

[[noreturn]] void fail(std::string_view action, const fs::path& path) {
  const std::string cause = std::system_category().message(errno);
  throw Failure(ExitCode::kFailed, fmt::format("cannot {} {:?}: {}", action, path.native(), cause));
}

FileHandle open_file(const fs::path& path, const char* mode, int standard) {
  const int copy = path == "-" ? dup(standard) : 0;
  if (copy < 0) fail("open", path);
  FileHandle file(path == "-" ? fdopen(copy, mode) : std::fopen(path.c_str(), mode));
  if (!file) fail("open", path);
  return file;
}

}  // namespace

void CloseFile::operator()(std::FILE* file) const { std::ignore = std::fclose(file); }

InputFile::InputFile(const fs::path& path)
    : path_(path), file_(open_file(path, "rb", STDIN_FILENO)) {}

Bytes InputFile::read(MutableBytes buffer) {
  const std::size_t size = std::fread(buffer.data(), 1, buffer.size(), file_.get());
  if (std::ferror(file_.get()) != 0) fail("read", path_);
  return buffer.first(size);
}

std::optional<std::uint64_t> InputFile::size() const {
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return status.st_size;
}

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  struct stat existing{};
  const bool exists = stat(path.c_str(), &existing) == 0;
  // Such as /dev/stdout, which the shell may have opened for appending.
  for (const int standard : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat open{};
    if (path == "-" || (exists && fstat(standard, &open) == 0 && open.st_dev == existing.st_dev &&
                        open.st_ino == existing.st_ino)) {
      file_ = open_file("-", "wb", standard);
      return;
    }
  }
  if (exists && !S_ISREG(existing.st_mode)) {
    file_ = open_file(path, "wb", STDOUT_FILENO);
    return;
  }
  if (exists && access(path.c_str(), W_OK) != 0) fail("write", path);
  create_temporary();
  const mode_t mask = umask(0);
  umask(mask);
  // Only root may give a file away; anyone else's copy is their own.
  if (exists) std::ignore = fchown(fileno(file_.get()), existing.st_uid, existing.st_gid);
  fchmod(fileno(file_.get()), exists ? existing.st_mode & 0777 : 0666 & ~mask);
}

void OutputFile::create_temporary() {
  // A symbolic link stays, and its target is replaced or made.
  for (int links = 0; fs::is_symlink(path_); ++links) {
    errno = ELOOP;
    if (links == kMaxLinks) fail("create", path_);
    path_ = path_.parent_path() / fs::read_symlink(path_);
  }
  std::string name = path_.parent_path() / ".rdmarpc-XXXXXX";
  const int fd = mkstemp(name.data());
  if (fd < 0) fail("create", path_);
  temporary_ = std::move(name);
  remove_on_signals(temporary_.c_str());
  file_.reset(fdopen(fd, "wb"));
}

OutputFile::~OutputFile() {
  if (unfinished_file.exchange(nullptr) != nullptr) unlink(temporary_.c_str());
}

void OutputFile::write(Bytes data) {
  if (data.empty()) return;
  if (std::fwrite(data.data(), 1, data.size(), file_.get()) != data.size()) fail("write", path_);
}

void OutputFile::commit() {
  if (std::fclose(file_.release()) != 0) fail("write", path_);
  if (!temporary_.empty() && std::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail("create", path_);
  }
  unfinished_file = nullptr;
}

}  // namespace rdmarpc::cli
