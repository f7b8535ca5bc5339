// Mount waits for the operations of an AsyncMount. The caller's functions run on its own thread.
#include <deque>

#include "nfs/client/blocking/connection.h"
#include "nfs/client/replies.h"

namespace rdmarpc::nfs {
namespace {

constexpr std::uint64_t kLeastBlockBytes = 4096;

}  // namespace

Result<Mount> Mount::open(const Location& location, const MountOptions& options) {
  if (options.client.loop != nullptr || !location.path.starts_with('/')) {
    return Error{ErrorKind::kInvalid, "a mount needs an absolute path, and takes no EventLoop"};
  }
  Result<AsyncMount> connected = AsyncMount::connect(location, options, {.time = {}});
  if (!connected) return connected.error();
  Mount mount;
  mount.export_path_ = connected->export_path();
  mount.root_ = connected->root();
  mount.connection_ = std::make_shared<detail::Connection>(*std::move(connected));
  return mount;
}

const AsyncMount& Mount::async() const { return connection_->mount; }
ClientStatistics Mount::statistics() const { return async().client().statistics(); }

Result<File> Mount::find(std::string_view path, LastLink last) const {
  if (path.starts_with('/')) return async().find(path, last).wait();
  return async().find((export_path_ + '/').append(path), last).wait();
}

Result<File> Mount::look_up(const Handle& directory, std::string_view name) const {
  return async().find({directory, name}).wait();
}

Result<Attributes> Mount::stat(const Handle& file) const {
  const Result<File> found = async().find(file).wait();
  if (!found) return found.error();
  return found->attributes;
}

Result<Space> Mount::space(const Handle& file) const { return async().space(file).wait(); }
Result<bool> Mount::may_write(const Handle& file) const { return async().may_write(file).wait(); }
Result<Acl> Mount::access_acl(const Handle& file) const { return async().access_acl(file).wait(); }

Result<> Mount::list(const Handle& directory, const std::function<void(Entry)>& visit) const {
  return detail::attempt([&] {
    const DirectoryPages pages = async().list_in_pages(directory);
    while (true) {
      std::vector<Entry> page = pages.next().wait().value();
      if (page.empty()) return;
      for (Entry& entry : page) visit(std::move(entry));
    }
  });
}

Result<std::string> Mount::read_link(const Handle& link) const {
  return async().read_link(link).wait();
}

Result<std::size_t> Mount::read(const Handle& file, std::uint64_t offset,
                                MutableBytes buffer) const {
  return async().attach({file}).read(offset, buffer).wait();
}

Result<> Mount::read_to(const File& file, const std::function<void(Bytes)>& sink) const {
  return detail::attempt([&] {
    const Limits& limits = async().limits();
    const std::uint64_t expected = std::min(file.attributes.size, UINT64_MAX - 1);
    // With room for one more byte, a small file's only read shows that it has ended.
    const std::size_t block_bytes =
        std::min<std::uint64_t>(limits.read_bytes, std::max(expected + 1, kLeastBlockBytes));
    const OpenFile source = async().attach(file);
    std::vector<std::vector<std::byte>> buffers(limits.depth(block_bytes));
    std::deque<detail::Started<std::size_t>> reads;
    for (std::size_t started = 0, ended = 0;; ++ended) {
      // Past the expected end, one at a time.
      for (; reads.size() < (started * block_bytes < expected ? buffers.size() : 1); ++started) {
        std::vector<std::byte>& buffer = buffers[started % buffers.size()];
        buffer.resize(block_bytes);
        reads.emplace_back(source.read(started * block_bytes, buffer));
      }
      const std::size_t size = reads.front().get();
      reads.pop_front();
      if (size > 0) sink(Bytes(buffers[ended % buffers.size()]).first(size));
      if (size < block_bytes) return;
    }
  });
}

Result<File> Mount::create(const Handle& directory, std::string_view name, std::uint32_t mode,
                           IfExists existing) const {
  return async().create({directory, name}, mode, existing).wait();
}

Result<File> Mount::make_directory(const Handle& parent, std::string_view name,
                                   std::uint32_t mode) const {
  return async().make_directory({parent, name}, mode).wait();
}

Result<File> Mount::make_symlink(const Handle& directory, std::string_view name,
                                 std::string_view target) const {
  return async().make_symlink({directory, name}, std::string(target)).wait();
}

Result<> Mount::set_attributes(const Handle& file, const Changes& changes) const {
  return async().set_attributes(file, changes).wait();
}

Result<> Mount::set_access_acl(const Handle& file, const Acl& acl) const {
  return async().set_access_acl(file, acl).wait();
}

Result<> Mount::rename(const Handle& from_directory, std::string_view from_name,
                       const Handle& to_directory, std::string_view to_name) const {
  return async().rename({from_directory, from_name}, {to_directory, to_name}).wait();
}

Result<> Mount::remove(const Handle& directory, std::string_view name) const {
  return async().remove({directory, name}).wait();
}

Result<> Mount::remove_directory(const Handle& parent, std::string_view name) const {
  return async().remove_directory({parent, name}).wait();
}

}  // namespace rdmarpc::nfs
