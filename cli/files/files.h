// The user's files. Errors are thrown as Failure, and name the file.
#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include <rdmarpc/nfs_types.h>
#include <rdmarpc/xdr.h>

namespace rdmarpc::cli {

/// Throws "cannot ACTION PATH", with errno's text.
[[noreturn]] void fail_local(std::string_view action, const std::filesystem::path& path);
std::uint32_t current_umask();
/// A hidden name that no one else will choose.
std::string temporary_name();
/// The paths of its entries, sorted.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& path);
std::string link_target(const std::filesystem::path& path);
/// Devices, pipes and sockets all come out as pipes.
nfs::Attributes attributes_of(const struct stat& status);
/// `path` is for the message.
void flush_to_disk(int fd, const std::filesystem::path& path);
/// Makes the names in it survive a power cut. An empty path is the current directory.
void flush_directory(const std::filesystem::path& path);

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct CloseFile {
  void operator()(std::FILE* file) const;
};
using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

/// Takes over `fd`, or reports errno if that is negative. `path` is for the message.
FileHandle stream_on(int fd, const char* mode, const std::filesystem::path& path);
/// "-" is the descriptor `standard`.
FileHandle open_file(const std::filesystem::path& path, const char* mode, int standard);

/// "-" is standard input.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Fills `buffer`, unless the file ends first.
  Bytes read(MutableBytes buffer);
  /// Goes to the first data at or after `offset`. Nothing if only a hole follows.
  std::optional<Extent> seek_data(std::uint64_t offset);
  [[nodiscard]] struct stat status() const;
  /// Nothing for a pipe or a device.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

 private:
  std::filesystem::path path_;
  FileHandle file_;
};

}  // namespace rdmarpc::cli
