// The user's files. Errors are thrown as Failure, and name the file.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>

#include <rdmarpc/xdr.h>

namespace rdmarpc::cli {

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
  /// Nothing for a pipe or a device.
  [[nodiscard]] std::optional<std::uint64_t> size() const;

 private:
  std::filesystem::path path_;
  FileHandle file_;
};

/// Appears under its name only on commit(), so that a failure or a signal leaves an older file as
/// it was. A pipe, a device and "-" (standard output) are written directly. One at a time.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(Bytes data);
  void commit();

 private:
  void create_temporary();

  std::filesystem::path path_;
  std::string temporary_;
  FileHandle file_;
};

}  // namespace rdmarpc::cli
