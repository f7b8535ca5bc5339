#include <fcntl.h>
#include <fmt/format.h>
#include <rdmarpc/nfs_server.h>
#include <sodium.h>
#include <sys/stat.h>

#include <filesystem>

#include "proto/text.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::nfs {
namespace {

namespace fs = std::filesystem;
using transport::Descriptor;

/// The bytes of the file "handle-key".
struct KeyFile {
  std::array<char, 15> magic{"rdmarpc handle"};
  unsigned char version = 1;
  decltype(HandleKey::secret) secret{};
  std::array<unsigned char, 16> checksum{};  ///< BLAKE2b of all before it.

  [[nodiscard]] decltype(checksum) right_checksum() const {
    decltype(checksum) sum;
    crypto_generichash(sum.data(), sum.size(), reinterpret_cast<const unsigned char*>(this),
                       offsetof(KeyFile, checksum), nullptr, 0);
    return sum;
  }
};
static_assert(sizeof(KeyFile) == 64);

[[noreturn]] void fail_on(std::string_view action, const fs::path& path, int error = errno) {
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, in_quotes(path.native())));
}

void flush_directory(const fs::path& path) {
  const Descriptor directory(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || fsync(directory.get()) != 0) fail_on("flush", path);
}

void make_directory(const fs::path& path) {
  struct stat existing{};
  if (stat(path.c_str(), &existing) == 0) return;
  make_directory(path.parent_path());
  if (mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) fail_on("create", path);
  flush_directory(path.parent_path());
}

/// The file appears whole or not at all, and never over one that another daemon has just made.
void create_key_file(const fs::path& path) {
  KeyFile content;
  content.secret = HandleKey::random().secret;
  content.checksum = content.right_checksum();
  std::string temporary = path.native() + ".XXXXXX";
  const Descriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  if (!file) fail_on("create", path);
  errno = ENOSPC;  // For a short write.
  const bool made = write(file.get(), &content, sizeof content) == sizeof content &&
                    fsync(file.get()) == 0 &&
                    (link(temporary.c_str(), path.c_str()) == 0 || errno == EEXIST);
  const int error = errno;
  unlink(temporary.c_str());
  if (!made) fail_on("create", path, error);
  flush_directory(path.parent_path());
}

KeyFile read_key_file(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct {
    KeyFile content;
    char excess = 0;
  } buffer;
  const ssize_t size = file ? read(file.get(), &buffer, sizeof buffer) : -1;
  if (size < 0) fail_on("read", path);
  const KeyFile& content = buffer.content;
  if (content.magic == KeyFile().magic && content.version > KeyFile().version) {
    throw std::runtime_error(
        fmt::format("{} has format version {}, so it is damaged or from a newer rdmarpcd",
                    in_quotes(path.native()), content.version));
  }
  if (size == sizeof content && content.checksum == content.right_checksum()) return content;
  throw std::runtime_error(fmt::format(
      "{} is damaged. Restore it from a backup; or remove it, and have every client mount again",
      in_quotes(path.native())));
}

void start_sodium() {
  if (sodium_init() < 0) throw std::runtime_error("cannot initialise libsodium");
}

}  // namespace

HandleKey HandleKey::random() {
  start_sodium();
  HandleKey key;
  randombytes_buf(key.secret.data(), key.secret.size());
  return key;
}

HandleKey HandleKey::load(const std::string& directory) {
  start_sodium();
  const fs::path path = fs::absolute(directory) / "handle-key";
  make_directory(path.parent_path());
  struct stat existing{};
  if (lstat(path.c_str(), &existing) != 0 && errno == ENOENT) create_key_file(path);
  return {.secret = read_key_file(path).secret,
          .file = path,
          .is_exposed = (existing.st_mode & (S_IRGRP | S_IROTH)) != 0 && S_ISREG(existing.st_mode)};
}

}  // namespace rdmarpc::nfs
