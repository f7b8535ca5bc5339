#include "cli/files/replacement.h"

#include <fmt/format.h>

#include "cli/files/acl.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

constexpr std::uint64_t kOverwriteBlockBytes = std::uint64_t{2} << 20;

}  // namespace

Replacement::Replacement(const nfs::Mount& mount, RemoteName name, const nfs::File& old)
    : mount_(mount), name_(std::move(name)) {
  examine(old);
}

void Replacement::examine(const nfs::File& old) {
  check_replaceable(mount_, old, name_.path);
  old_ = old;
  Result<nfs::Acl> acl = mount_.access_acl(old.handle);
  acl_.reset();
  if (acl || acl.error().code != std::errc::operation_not_supported)
    acl_ = value_or_fail(std::move(acl), "read the ACL of", name_.path);
  // With no bits for the group, which are the mask, an ACL grants nothing.
  if (!acl_ && (old.attributes.mode & (S_IRWXG | S_IRWXO)) == 0)
    acl_ = nfs::acl_of_mode(old.attributes.mode);
  if (!acl_ && old.attributes.links > 1) {
    refuse(
        "the server does not give ACLs, so the file would be overwritten in place, and its other "
        "hard links with it; remove it first");
  }
}

nfs::Handle Replacement::finish(RemoteFile& staged, const Layout& layout) {
  // The upload may have taken long, and the file may have changed.
  const Result<nfs::File> now = mount_.look_up(name_.directory, name_.name);
  if (!now && now.error().code != std::errc::no_such_file_or_directory)
    fail_remote("replace", name_.path, now.error());
  const bool is_there = now && now->attributes.type != nfs::FileType::kSymlink;
  if (is_there) examine(*now);
  if (is_there && !acl_) {
    overwrite(staged, layout);
    return old_.handle;
  }
  give_permissions(staged.file(), acl_.value_or(nfs::acl_of_mode(old_.attributes.mode & S_IRWXU)));
  staged.commit();
  return staged.file().handle;
}

void Replacement::give_permissions(const nfs::File& made, nfs::Acl acl) const {
  const nfs::Attributes& old = old_.attributes;
  if (made.attributes.gid != old.gid && !mount_.set_attributes(made.handle, {.gid = old.gid}))
    acl = for_another_group(std::move(acl));
  // Even a minimal ACL is set, since it drops the entries that the directory has handed down.
  Result<> given = mount_.set_access_acl(made.handle, acl);
  if (!given && given.error().code == std::errc::operation_not_supported)
    given = mount_.set_attributes(made.handle, {.mode = mode_within(acl)});
  value_or_fail(std::move(given), "keep the permissions of", name_.path);
  // Only root may give a file away; anyone else's copy is their own.
  if (made.attributes.uid != old.uid)
    std::ignore = mount_.set_attributes(made.handle, {.uid = old.uid});
}

/// A signal is put off until this has ended. If it fails midway, the staged file stays.
void Replacement::overwrite(RemoteFile& staged, const Layout& layout) const {
  PostponedSignals::check();
  Result<> done = mount_.set_attributes(old_.handle, {.size = 0});
  // Any other error can come from the flush, when the old content has already gone.
  constexpr std::array kRefusals{EACCES, EPERM, EROFS, ETXTBSY};
  if (!done && std::ranges::count(kRefusals, done.error().code.value()) > 0)
    fail_remote("replace", name_.path, done.error());
  if (done) done = copy_data(staged.file().handle, layout);
  if (done) return;
  Error error = done.error();
  error.message += fmt::format("; it may be incomplete, and the new content is beside it in {}",
                               in_quotes(staged.keep()));
  fail_remote("overwrite", name_.path, error);
}

Result<> Replacement::copy_data(const nfs::Handle& from, const Layout& layout) const try {
  nfs::Writer writer = mount_.writer(old_.handle);
  std::vector<std::byte> block(std::min(layout.size, kOverwriteBlockBytes));
  std::uint64_t end = 0;
  for (const Extent& extent : layout.extents) {
    const std::uint64_t extent_end = extent.offset + extent.size;
    for (end = extent.offset; end < extent_end;) {
      const MutableBytes data = std::span(block).first(std::min(block.size(), extent_end - end));
      if (mount_.read(from, end, data).value() != data.size())
        return Error{ErrorKind::kFailed, "the server has lost a part of the upload"};
      Bytes rest = data;
      const auto fill = [&](MutableBytes memory) {
        const std::size_t size = std::min(memory.size(), rest.size());
        std::ranges::copy(std::exchange(rest, rest.subspan(size)).first(size), memory.begin());
        return size;
      };
      end += writer.write_from(end, fill).value();
    }
  }
  writer.commit().value();
  return end < layout.size ? mount_.set_attributes(old_.handle, {.size = layout.size}) : Result<>();
} catch (const Exception& failure) {
  return failure.error();
}

void Replacement::refuse(std::string why) const {
  fail_remote("replace", name_.path, {ErrorKind::kFailed, std::move(why)});
}

}  // namespace rdmarpc::cli
