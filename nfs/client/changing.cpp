// The functions of Mount that change names and attributes.
#include <random>

#include "nfs/client/connection.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

template <typename T>
T* pointer_to(std::optional<T>& value) {
  return value ? &*value : nullptr;
}

set_time3 to_set_time3(const std::optional<Time>& time) {
  if (!time) return {};
  const auto whole = std::chrono::floor<std::chrono::seconds>(*time);
  if (!std::in_range<std::uint32_t>(whole.time_since_epoch().count())) {
    throw Exception({ErrorKind::kInvalid, "NFSv3's times run from 1970 to 2106"});
  }
  return {SET_TO_CLIENT_TIME,
          {{static_cast<unsigned>(whole.time_since_epoch().count()),
            static_cast<unsigned>((*time - whole).count())}}};
}

/// It points into `changes`.
sattr3 to_sattr3(Changes& changes) {
  return {pointer_to(changes.mode), pointer_to(changes.uid),        pointer_to(changes.gid),
          pointer_to(changes.size), to_set_time3(changes.accessed), to_set_time3(changes.modified)};
}

/// A server need not say what it has made.
File made(const Mount& mount, const Handle& directory, std::string_view name,
          const TypedReply<CREATE3res>& reply) {
  const CREATE3resok& ok = reply.results().CREATE3res_u.ok;
  if (ok.object.follows == FALSE || ok.attributes.follows == FALSE ||
      bytes_of(ok.object.post_op_fh3_u.handle).empty()) {
    return mount.look_up(directory, name).value();
  }
  return {to_handle(ok.object.post_op_fh3_u.handle),
          to_attributes(ok.attributes.post_op_attr_u.attributes)};
}

}  // namespace

Result<File> Mount::create(const Handle& directory, std::string_view name, std::uint32_t mode,
                           IfExists existing) const {
  Changes wanted{.mode = mode};
  if (existing == IfExists::kTruncate) wanted.size = 0;
  const auto create_as = [&](const createhow3& how) {
    return made(*this, directory, name, connection_->call([&](Stubs nfs) {
      return nfs.create({place(directory, name), how});
    }));
  };
  if (existing != IfExists::kFail)
    return attempt([&] { return create_as({UNCHECKED, {to_sattr3(wanted)}}); });

  // With a verifier, a repeated call knows its own file even after the server has restarted.
  Result<File> file = attempt([&] {
    std::random_device random;
    const Handle handle =
        create_as({EXCLUSIVE, {.verf = std::uint64_t{random()} << 32 | random()}}).handle;
    sattr3 attributes = to_sattr3(wanted);
    attributes.atime.how = attributes.mtime.how = SET_TO_SERVER_TIME;
    connection_->call(
        [&](Stubs nfs) { return nfs.setattr({AsOpaque{handle}, attributes, nullptr}); });
    return File{handle, stat(handle).value()};
  });
  if (file || file.error().code != std::errc::operation_not_supported) return file;
  file = attempt([&] { return create_as({GUARDED, {to_sattr3(wanted)}}); });
  if (file || file.error().code != std::errc::operation_not_supported) return file;

  // The server cannot check the name, so another client may take it between these two calls.
  file = look_up(directory, name);
  if (file) return error_for(NFS3ERR_EXIST);
  if (file.error().code != std::errc::no_such_file_or_directory) return file;
  return attempt([&] { return create_as({UNCHECKED, {to_sattr3(wanted)}}); });
}

Result<File> Mount::make_directory(const Handle& parent, std::string_view name,
                                   std::uint32_t mode) const {
  Changes wanted{.mode = mode};
  return attempt([&] {
    return made(*this, parent, name, connection_->call([&](Stubs nfs) {
      return nfs.mkdir({place(parent, name), to_sattr3(wanted)});
    }));
  });
}

Result<File> Mount::make_symlink(const Handle& directory, std::string_view name,
                                 std::string_view target) const {
  Changes wanted{.mode = 0777};
  return attempt([&] {
    return made(*this, directory, name, connection_->call([&](Stubs nfs) {
      return nfs.symlink({place(directory, name), to_sattr3(wanted), opaque(target)});
    }));
  });
}

Result<> Mount::set_attributes(const Handle& file, const Changes& changes) const {
  Changes wanted = changes;
  return attempt([&] {
    connection_->call(
        [&](Stubs nfs) { return nfs.setattr({AsOpaque{file}, to_sattr3(wanted), nullptr}); });
  });
}

Result<> Mount::rename(const Handle& from_directory, std::string_view from_name,
                       const Handle& to_directory, std::string_view to_name) const {
  return attempt([&] {
    connection_->call([&](Stubs nfs) {
      return nfs.rename({place(from_directory, from_name), place(to_directory, to_name)});
    });
  });
}

Result<> Mount::remove(const Handle& directory, std::string_view name) const {
  return attempt(
      [&] { connection_->call([&](Stubs nfs) { return nfs.remove(place(directory, name)); }); });
}

Result<> Mount::remove_directory(const Handle& parent, std::string_view name) const {
  return attempt(
      [&] { connection_->call([&](Stubs nfs) { return nfs.rmdir(place(parent, name)); }); });
}

}  // namespace rdmarpc::nfs
