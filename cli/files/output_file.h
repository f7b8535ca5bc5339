// Writing the user's files. Errors are thrown as Failure, and name the file.
#pragma once

#include "cli/files/files.h"
#include "cli/files/temporary_name.h"

namespace rdmarpc::cli {

struct OutputOptions {
  std::uint32_t mode = 0666 & ~current_umask();  ///< For a new file.
  bool follows = true;  ///< If not, a link, a pipe or a device that has the name is replaced.
  bool sparse = false;  ///< Blocks of zeros become holes.
  bool flushes_directory = true;  ///< If not, the caller does, once for many files.
  /// What the file is to have. With a mode, it takes nothing from the file that it replaces.
  nfs::Changes attributes{};
};

/// Appears under its name only on commit(), when its data is on the disk, so that a failure, a
/// signal or a power cut leaves an older file as it was. It takes that file's owner, group and ACL.
/// A pipe, a device and "-" (standard output) are written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path, const OutputOptions& options = {});

  void write(Bytes data);
  void commit();

 private:
  bool open_directly(const struct stat* existing);
  void follow_links();
  void create_temporary(std::uint32_t mode);
  void take_permissions(const struct stat& old);

  std::filesystem::path path_;
  OutputOptions options_;
  std::optional<TemporaryName> temporary_;
  FileHandle file_;
};

}  // namespace rdmarpc::cli
