#pragma once

#include <atomic>
#include <filesystem>
#include <functional>

namespace rdmarpc::cli {

/// A local file's name until commit(). Its destructor, or a signal that ends the program,
/// removes the file. Up to 128 may live at once, on any threads.
class TemporaryName {
 public:
  /// The name is beside `final`. `create` makes the file, or returns false with errno set; then
  /// this throws Failure.
  TemporaryName(std::filesystem::path final, const std::function<bool(const char*)>& create);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Gives the file its final name.
  void commit();

 private:
  bool make(const std::function<bool(const char*)>& create);

  std::filesystem::path final_;
  std::string path_;
  std::atomic<const char*>* entry_ = nullptr;
  bool exists_ = true;
};

}  // namespace rdmarpc::cli
