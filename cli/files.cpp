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
  std::error_code unused;
  const fs::file_status existing = fs::status(path, unused);
  if (path == "-" || (fs::exists(existing) && !fs::is_regular_file(existing))) {
    file_ = open_file(path, "wb", STDOUT_FILENO);
  } else {
    create_temporary(existing);
  }
}

void OutputFile::create_temporary(const fs::file_status& existing) {
  const mode_t mask = umask(0);
  umask(mask);
  mode_t mode = 0666 & ~mask;
  if (fs::exists(existing)) {
    if (access(path_.c_str(), W_OK) != 0) fail("write", path_);
    path_ = fs::canonical(path_);  // A symbolic link stays, and its target is replaced.
    mode = static_cast<mode_t>(existing.permissions() & fs::perms::all);
  }
  std::string name = path_.parent_path() / ".rdmarpc-XXXXXX";
  const int fd = mkstemp(name.data());
  if (fd < 0) fail("create", path_);
  temporary_ = std::move(name);
  remove_on_signals(temporary_.c_str());
  fchmod(fd, mode);
  file_.reset(fdopen(fd, "wb"));
}

OutputFile::~OutputFile() {
  if (unfinished_file.exchange(nullptr) != nullptr) unlink(temporary_.c_str());
}

void OutputFile::write(Bytes data) {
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
