// The user's files. Errors are thrown as Failure, and name the file.
#pragma once

#include <sys/stat.h>

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include <rdmarpc/xdr.h>

namespace rdmarpc::cli {

/// Throws "cannot ACTION PATH", with errno's text.
[[noreturn]] void fail_local(std::string_view action, const std::filesystem::path& path);
std::uint32_t current_umask();
/// The permissions of `mode`, in which the group has only those of others.
inline std::uint32_t without_group(std::uint32_t mode) {
  return (mode & (S_IRWXU | S_IRWXO)) | (mode & S_IRWXO) << 3;
}
/// A hidden name that no one else will choose.
std::string temporary_name();
/// The paths of its entries, sorted.
std::vector<std::filesystem::path> list_directory(const std::filesystem::path& path);
std::string link_target(const std::filesystem::path& path);
void replace_with_symlink(const std::filesystem::path& path, const std::string& target);

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct CloseFile {
  void operator()(std::FILE* file) const;
};
using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

/// "-" is standard input.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Fills `buffer`, unless the file ends first.
  Bytes read(MutableBytes buffer);
  /// Goes to the first data at or after `offset`. Nothing if only a hole follows.
  std::optional<Extent> seek_data(std::uint64_t offset);
  /// Nothing for a pipe or a device.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

 private:
  std::filesystem::path path_;
  FileHandle file_;
};

struct OutputOptions {
  std::uint32_t mode = 0666 & ~current_umask();  ///< For a new file.
  bool follows = true;  ///< If not, a link, a pipe or a device that has the name is replaced.
  bool sparse = false;  ///< Blocks of zeros become holes.
};

/// Appears under its name only on commit(), so that a failure or a signal leaves an older file as
/// it was. A pipe, a device and "-" (standard output) are written directly. One at a time.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path, const OutputOptions& options = {});
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(Bytes data);
  void commit();

 private:
  bool open_directly(const struct stat* existing);
  void follow_links();
  void create_temporary();

  std::filesystem::path path_;
  std::string temporary_;
  bool sparse_ = false;
  FileHandle file_;
};

}  // namespace rdmarpc::cli
