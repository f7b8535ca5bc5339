#include "tests/nfs/nfs_rig.h"

#include <fstream>

#include "docs/examples/memory_fs.h"
#include "tests/nfs/deferring_fs.h"

namespace rdmarpc::test {
namespace {

using Hook = std::function<int(const fs::path&)>;

std::shared_ptr<Hook> exchange_hook(const std::optional<std::shared_ptr<Hook>>& next) {
  static std::mutex mutex;
  static std::shared_ptr<Hook> current;
  const std::scoped_lock lock(mutex);
  return next ? std::exchange(current, *next) : current;
}

}  // namespace

// The linker's --wrap sends fsync() here. NOLINTBEGIN(*-reserved-identifier)
extern "C" int __real_fsync(int fd);
extern "C" int __wrap_fsync(int fd) {
  const std::shared_ptr<Hook> hook = exchange_hook(std::nullopt);
  const int error = hook ? (*hook)(fs::read_symlink("/proc/self/fd/" + std::to_string(fd))) : 0;
  if (error == 0) return __real_fsync(fd);
  errno = error;
  return -1;
}
// NOLINTEND(*-reserved-identifier)

FlushHook::FlushHook(Hook hook) { exchange_hook(std::make_shared<Hook>(std::move(hook))); }
FlushHook::~FlushHook() { exchange_hook(nullptr); }

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) {
  std::string name = fs::canonical(parent) / "rdmarpc-test-XXXXXX";
  REQUIRE(mkdtemp(name.data()) != nullptr);
  path = name;
  fs::permissions(path, fs::perms::all);
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

void write_file(const fs::path& path, const Data& content) {
  std::ofstream(path, std::ios::binary)
      .write(reinterpret_cast<const char*>(content.data()), std::ssize(content));
  REQUIRE(fs::file_size(path) == content.size());
}

Data read_file(const fs::path& path) {
  Data content(fs::file_size(path));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(content.data()), std::ssize(content));
  return content;
}

NfsRig::NfsRig(std::string scheme, const std::function<void(NfsRig&)>& prepare)
    : scheme_(std::move(scheme)) {
  fs::create_directory(top);
  fs::permissions(top, fs::perms::all);
  config.state_dir = base.path / "state";
  config.exports.push_back({.path = top, .squash = config::Squash::kNone});
  if (prepare) prepare(*this);
  restart();
  root = mount(top).root();
}

NfsRig::NfsRig(Storage kind, std::string scheme)
    : NfsRig(std::move(scheme), [kind](NfsRig& it) {
        if (kind != Storage::kPosix) it.files = std::make_shared<example::MemoryFs>();
        if (kind == Storage::kDeferring) it.files = std::make_shared<DeferringFs>(it.files);
      }) {}

void NfsRig::put(const std::string& name, const Data& content) {
  if (!files) return write_file(top / name, content);
  const nfs::Mount& all = own_mount();
  must(all.write(must(all.create(root, name, 0644, nfs::IfExists::kTruncate)).handle, 0, content));
}

Data NfsRig::get(const std::string& name) const {
  if (!files) return read_file(top / name);
  const nfs::Mount& all = own_mount();
  Data content;
  must(all.read_to(must(all.find(name)), [&](Bytes piece) { content = content + Data(piece); }));
  return content;
}

void NfsRig::set_mode(const std::string& name, std::uint32_t mode) {
  if (!files) return fs::permissions(top / name, fs::perms(mode));
  must(own_mount().set_attributes(handle_of(name), {.mode = mode}));
}

void NfsRig::erase(const std::string& name) {
  if (files) must(own_mount().remove(root, name));
  if (!files) REQUIRE(fs::remove(top / name));
}

const nfs::Mount& NfsRig::own_mount() const {
  if (!own_mount_) own_mount_ = mount(top);
  return *own_mount_;
}

void NfsRig::stop() {
  own_mount_.reset();
  client.reset();
  server.reset();
  service_.reset();
  own_service_.reset();
}

void NfsRig::restart() {
  stop();
  server.emplace(options);
  if (files) {
    own_service_.emplace(*server, nfs::HandleKey::load(config.state_dir),
                         std::vector<nfs::Export>{{config.exports.front(), files}});
  } else {
    service_.emplace(*server, config);
  }
  url = must(server->listen(scheme_ + "://127.0.0.1:0"));
  client = must(Client::connect(url));
}

void NfsRig::reopen_exports(Finding finding) {
  service_->prepare({})();
  open_for(finding, [&] { reload(); });
}

nfs::Mount NfsRig::mount(const fs::path& path) const { return must(nfs::Mount::open({url, path})); }

nfs::Handle NfsRig::handle_of(const std::string& path) const {
  return must(mount(top).find(path, nfs::LastLink::kKeep)).handle;
}

nfsstat3 NfsRig::getattr(const nfs::Handle& file) {
  return status(nfs().nfsproc3_getattr(AsOpaque{file}));
}

TypedReply<WRITE3res> NfsRig::write(const nfs::Handle& file, Bytes data, stable_how stable) {
  TypedReply reply =
      must(nfs()
               .nfsproc3_write(
                   {AsOpaque{file}, 0, static_cast<unsigned>(data.size()), stable, AsOpaque{data}})
               .wait());
  REQUIRE(reply.results().status == NFS3_OK);
  return reply;
}

}  // namespace rdmarpc::test
