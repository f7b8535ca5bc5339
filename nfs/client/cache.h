#pragma once

#include <array>
#include <atomic>
#include <list>
#include <mutex>
#include <unordered_map>

#include <rdmarpc/nfs_async.h>

namespace rdmarpc::nfs::detail {

using Clock = std::chrono::steady_clock;

/// What the server has lately said of names, attributes and links. For any thread.
///
/// An answer is as old as the question, and counts only if that came after this client's last
/// change. So an answer that crosses a change on the wire is never used.
class Cache {
 public:
  /// A walk passes through a directory whose attributes have changed.
  enum class Need : std::uint8_t { kHandleAndType, kAttributes };

  explicit Cache(const CacheOptions& options) : options_(options) {}

  [[nodiscard]] bool is_on() const { return options_.time.count() > 0 && options_.bytes > 0; }
  [[nodiscard]] bool revalidates_on_open() const { return options_.revalidates_on_open; }
  /// The time to give to remember(). It is taken before the call is sent.
  [[nodiscard]] Clock::time_point now() const {
    return is_on() ? Clock::now() : Clock::time_point();
  }

  std::optional<File> entry(const Handle& directory, std::string_view name, Need need);
  std::optional<File> file(const Handle& handle);
  std::optional<std::string> target(const Handle& link);

  void remember_entry(const Handle& directory, std::string_view name, const File& file,
                      Clock::time_point asked);
  void remember_file(const File& file, Clock::time_point asked);
  void remember_target(const Handle& link, const std::string& target, Clock::time_point asked);

  /// For when a call that may have changed them has ended, or the server has denied them.
  void outdate_entry(const Handle& directory, std::string_view name) noexcept;
  void outdate_file(const Handle& file) noexcept;

 private:
  enum class Topic : std::uint8_t { kEntry, kFile, kTarget };
  struct Key {
    Topic topic;
    std::string_view handle;
    std::string_view name;
    bool operator==(const Key&) const = default;
  };
  struct HashKey {
    std::size_t operator()(const Key& key) const noexcept;
  };
  struct Fact {
    std::string key_bytes{};
    Key key{};  ///< It points into those.
    File file{};
    std::string target{};
    Clock::time_point asked{};
  };

  static Key key_for(Topic topic, const Handle& handle, std::string_view name = {}) noexcept;
  static std::size_t bytes_of(const Fact& fact);
  /// Keys share these, so a change can outdate more than it must.
  std::atomic<Clock::time_point>& last_change(const Key& key) noexcept;
  void outdate(const Key& key) noexcept;
  const Fact* fresh_fact(const Key& key);
  std::optional<File> fresh_file(const Key& key, Need need);
  void remember(const Key& key, const File& file, std::string_view target, Clock::time_point asked);

  CacheOptions options_;
  std::array<std::atomic<Clock::time_point>, 1024> last_changes_{};
  std::mutex mutex_;
  std::list<Fact> facts_;  ///< The last one used is first.
  std::unordered_map<Key, std::list<Fact>::iterator, HashKey> index_;
  std::size_t bytes_ = 0;
};

/// Outdates a file, or a name and its directory, when the change has ended in whatever way.
class Changing {
 public:
  Changing(Cache& cache, const Handle& file, std::optional<std::string_view> name = {})
      : cache_(cache), file_(file), name_(name) {}
  Changing(const Changing&) = delete;
  Changing& operator=(const Changing&) = delete;
  ~Changing() {
    cache_.outdate_file(file_);
    if (name_) cache_.outdate_entry(file_, *name_);
  }

 private:
  Cache& cache_;
  const Handle& file_;
  std::optional<std::string_view> name_;
};

}  // namespace rdmarpc::nfs::detail
