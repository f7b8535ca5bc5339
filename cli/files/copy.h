// What cp's two directions share. A copy first surveys its sources: that gives the progress bar its
// total, and ends a copy of a tree into itself.
#pragma once

#include <filesystem>
#include <map>

#include "cli/cp.h"
#include "cli/files/crew.h"
#include "cli/files/progress_bar.h"
#include "cli/files/setbacks.h"

namespace rdmarpc::cli {

/// A file of the source, or its copy. A local one has no handle.
struct Item {
  std::filesystem::path path{};
  nfs::File file{};
  std::uint64_t device = 0;  ///< Files on different ones are not hard links of each other.
  bool is_stream = false;    ///< A pipe or a device that is read as a regular file is.
  std::vector<Item> children{};

  [[nodiscard]] bool is(nfs::FileType type) const { return file.attributes.type == type; }
  [[nodiscard]] bool is_sparse() const { return file.attributes.used < file.attributes.size; }
  /// The name that a source takes inside a directory. "." stands for that directory itself.
  [[nodiscard]] std::string name() const;
};

/// The order of a copy's work. Files go many at a time. Then come the further names of those that
/// have several, and last the directories' own attributes, the deepest first.
class Copy {
 public:
  using Task = std::function<void()>;

  explicit Copy(const CpOptions& options);
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy() = default;

  /// Copies all sources, and throws if any file has failed. `survey` takes a source's index and
  /// gives its tree. `transfer` takes both.
  void run(const std::function<Item(std::size_t)>& survey,
           const std::function<void(std::size_t, const Item&)>& transfer);

  // The rest is for any thread.
  [[nodiscard]] const CpOptions& options() const { return options_; }
  /// Refuses a directory, unless the copy is recursive.
  void check_source(const Item& top) const;
  /// What a new copy of `item` is made with.
  [[nodiscard]] std::uint32_t mode_for(const Item& item) const;
  /// What -p and -u give it afterwards.
  [[nodiscard]] nfs::Changes kept_of(const Item& item) const;
  /// Whether -u leaves the file that has these attributes in place of the regular file `item`.
  [[nodiscard]] bool skips(const Item& item, const nfs::Attributes& old) const;
  /// This and with_room() throw the failure that has ended the copy, if there is one.
  void count(std::uint64_t bytes);

  /// In all of these, a failure that concerns one file is printed, and the copy goes on.
  void for_one_file(const Task& action) { setbacks_.attempt(action); }
  void soon(Task task);
  void at_end(std::size_t depth, Task task);
  /// `make` copies a regular file and says what it has made. With -p, a further name of the same
  /// file instead gets `link`, which takes that and returns false if it cannot link to it.
  void copy_or_link(const Item& item, std::function<Item()> make,
                    std::function<bool(const Item&)> link);

  /// Runs the transfer of a file's data, once the others leave room in memory.
  void with_room(const Item& item, const Task& transfer);

 private:
  /// The device, the handle and the id; and the time of change, since an id may be used again.
  using Identity = std::tuple<std::uint64_t, nfs::Handle, std::uint64_t, nfs::Time>;
  /// Of a file that has several.
  struct Names {
    std::optional<Item> first_copy;
    std::vector<Task> waiting;
  };

  void for_source(const Task& action);
  void finish_files();

  const CpOptions& options_;
  std::uint32_t umask_;
  Setbacks setbacks_;

  std::mutex mutex_;
  std::optional<ProgressBar> progress_;
  std::uint64_t done_bytes_ = 0;
  std::uint64_t bytes_in_transfer_ = 0;
  std::condition_variable has_room_;
  std::exception_ptr fatal_;
  std::map<Identity, Names> linked_;
  std::map<std::size_t, std::vector<Task>, std::greater<>> by_depth_;
  Crew crew_;
};

/// A new directory is open to its owner while it is filled. This gives its mode after that, and
/// keeps what its parent's default ACL has made of the other bits.
std::uint32_t with_owner_bits(std::uint32_t made, std::uint32_t wanted);

[[noreturn]] void refuse_special(const Item& item);
[[noreturn]] void refuse_several_into(const std::string& destination);

void download(const CpOptions& options);
void upload(const CpOptions& options);

}  // namespace rdmarpc::cli
