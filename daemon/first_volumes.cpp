#include "daemon/first_volumes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sodium.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>

#include "proto/text.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc {

bool is_first_volume(const std::string& state_directory, const std::string& path,
                     const std::string& volume) {
  namespace fs = std::filesystem;
  if (volume.empty()) return true;
  std::array<unsigned char, crypto_generichash_BYTES_MIN> hash{};
  crypto_generichash(hash.data(), hash.size(), reinterpret_cast<const unsigned char*>(path.data()),
                     path.size(), nullptr, 0);
  const fs::path folder = fs::path(state_directory) / "first-volumes-1";
  const fs::path record = folder / fmt::format("{:02x}", fmt::join(hash, ""));
  std::error_code error;
  const std::string first = fs::read_symlink(record, error);
  if (!error) return first == volume;
  if (error != std::errc::no_such_file_or_directory) {
    throw std::runtime_error(
        fmt::format("cannot export {}: {} cannot be read as a symbolic link: {}", in_quotes(path),
                    in_quotes(record.native()), error.message()));
  }
  mkdir(folder.c_str(), 0700);
  if (symlink(volume.c_str(), record.c_str()) == 0) {
    const transport::Descriptor directory(open(folder.c_str(), O_RDONLY | O_CLOEXEC));
    fsync(directory.get());
  }
  return true;
}

}  // namespace rdmarpc
