// The operations that change names and attributes.
#include "nfs/client/changing.h"

#include <random>

namespace rdmarpc::nfs {
namespace detail {
namespace {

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

diropargs3 place(const Spot& spot) { return {AsOpaque{spot.directory}, opaque(spot.name)}; }

/// Such a path can only name a directory.
bool ends_in_slash(const Place& name) {
  return name.kind() == Place::Kind::kPath && name.text().ends_with('/');
}

Step<> require_directory(Job& job, const Spot& spot) {
  const File file = co_await look_up(job, spot.directory, spot.name, Source::kServer);
  if (file.attributes.type != FileType::kDirectory) throw Exception(error_for(NFS3ERR_NOTDIR));
}

/// `make` gives a call that makes the name.
template <typename Make>
Step<File> make_name(Job& job, const Spot& spot, Make make) {
  const Changing changing(job.mount().cache, spot.directory, spot.name);
  const TypedReply<CREATE3res> reply = co_await call(job, make);
  const CREATE3resok& ok = reply.results().CREATE3res_u.ok;
  File file;
  // A server need not say what it has made.
  if (ok.object.follows == FALSE || ok.attributes.follows == FALSE ||
      bytes_of(ok.object.post_op_fh3_u.handle).empty()) {
    file = co_await look_up(job, spot.directory, spot.name, Source::kServer);
  } else {
    file.handle = to_handle(ok.object.post_op_fh3_u.handle);
    file.attributes = to_attributes(ok.attributes.post_op_attr_u.attributes);
  }
  job.mount().cache.outdate_file(file.handle);
  co_return file;
}

Step<File> create_as(Job& job, const Spot& spot, createhow3 how) {
  return make_name(job, spot, [&spot, how](Stubs nfs) { return nfs.create({place(spot), how}); });
}

Step<> send_attributes(Job& job, const Handle& file, sattr3 attributes) {
  const Changing changing(job.mount().cache, file);
  co_await call(job, [&](Stubs nfs) { return nfs.setattr({AsOpaque{file}, attributes, nullptr}); });
}

/// With a verifier, a repeated call knows its own file even after the server has restarted.
Step<File> create_exclusively(Job& job, const Spot& spot, sattr3 attributes) {
  thread_local std::random_device random;  // Making one is slow in a virtual machine.
  const createhow3 how{EXCLUSIVE, {.verf = std::uint64_t{random()} << 32 | random()}};
  const File file = co_await create_as(job, spot, how);
  attributes.atime.how = attributes.mtime.how = SET_TO_SERVER_TIME;
  co_await send_attributes(job, file.handle, attributes);
  co_return co_await stat(job, file.handle, Source::kServer).result();
}

template <typename Stub>
Job::Body removal(Place name, Stub stub) {
  return [name = std::move(name), stub](Job& job) -> Step<Value> {
    const Spot spot = co_await spot_of(job, name);
    if (ends_in_slash(name)) co_await require_directory(job, spot);
    const Changing changing(job.mount().cache, spot.directory, spot.name);
    co_await call(job, [&](Stubs nfs) { return (nfs.*stub)(place(spot)); });
    co_return Value();
  };
}

}  // namespace

Step<File> create(Job& job, const Place& name, std::uint32_t mode, IfExists existing) {
  if (ends_in_slash(name)) co_return error_for(NFS3ERR_ISDIR);
  const Spot spot = co_await spot_of(job, name);
  Changes wanted{.mode = mode};
  if (existing == IfExists::kTruncate) wanted.size = 0;
  const createhow3 unchecked{UNCHECKED, {to_sattr3(wanted)}};
  if (existing != IfExists::kFail) co_return co_await create_as(job, spot, unchecked).result();

  Result<File> file = co_await create_exclusively(job, spot, to_sattr3(wanted)).result();
  if (file || file.error().code != std::errc::operation_not_supported) co_return file;
  const createhow3 guarded{GUARDED, {to_sattr3(wanted)}};
  file = co_await create_as(job, spot, guarded).result();
  if (file || file.error().code != std::errc::operation_not_supported) co_return file;

  // The server cannot check the name, so another client may take it between these two calls.
  file = co_await look_up(job, spot.directory, spot.name, Source::kServer).result();
  if (file) co_return error_for(NFS3ERR_EXIST);
  if (file.error().code != std::errc::no_such_file_or_directory) co_return file;
  co_return co_await create_as(job, spot, unchecked).result();
}

Step<> set_attributes(Job& job, const Handle& file, Changes changes) {
  co_await send_attributes(job, file, to_sattr3(changes));
}

}  // namespace detail

using namespace detail;

Pending<File> AsyncMount::create(Place name, std::uint32_t mode, IfExists existing) const {
  return operation<File>(core_, [name = std::move(name), mode, existing](Job& job) -> Step<Value> {
    File file = co_await detail::create(job, name, mode, existing);
    co_return Value(std::move(file));
  });
}

Pending<File> AsyncMount::make_directory(Place name, std::uint32_t mode) const {
  return operation<File>(core_, [name = std::move(name), mode](Job& job) -> Step<Value> {
    const Spot spot = co_await spot_of(job, name);
    Changes wanted{.mode = mode};
    File made = co_await make_name(
        job, spot, [&](Stubs nfs) { return nfs.mkdir({place(spot), to_sattr3(wanted)}); });
    co_return Value(std::move(made));
  });
}

Pending<File> AsyncMount::make_symlink(Place name, std::string target) const {
  auto body = [name = std::move(name), target = std::move(target)](Job& job) -> Step<Value> {
    if (ends_in_slash(name)) co_return error_for(NFS3ERR_NOTDIR);
    const Spot spot = co_await spot_of(job, name);
    Changes wanted{.mode = 0777};
    File made = co_await make_name(job, spot, [&](Stubs nfs) {
      return nfs.symlink({place(spot), to_sattr3(wanted), opaque(target)});
    });
    co_return Value(std::move(made));
  };
  return operation<File>(core_, std::move(body));
}

Pending<> AsyncMount::link(Place file, Place name) const {
  auto body = [file = std::move(file), name = std::move(name)](Job& job) -> Step<Value> {
    if (ends_in_slash(name)) co_return error_for(NFS3ERR_NOTDIR);
    const Handle handle = co_await handle_of(job, file, LastLink::kKeep, Source::kServer);
    const Spot spot = co_await spot_of(job, name);
    const Changing changing_file(job.mount().cache, handle);
    const Changing changing_name(job.mount().cache, spot.directory, spot.name);
    co_await call(job, [&](Stubs nfs) { return nfs.link({AsOpaque{handle}, place(spot)}); });
    co_return Value();
  };
  return operation(core_, std::move(body));
}

Pending<> AsyncMount::rename(Place from, Place to) const {
  return operation(core_, [from = std::move(from), to = std::move(to)](Job& job) -> Step<Value> {
    const Spot source = co_await spot_of(job, from);
    const Spot target = co_await spot_of(job, to);
    if (ends_in_slash(from) || ends_in_slash(to)) co_await require_directory(job, source);
    const Changing changing_source(job.mount().cache, source.directory, source.name);
    const Changing changing_target(job.mount().cache, target.directory, target.name);
    co_await call(job, [&](Stubs nfs) { return nfs.rename({place(source), place(target)}); });
    co_return Value();
  });
}

Pending<> AsyncMount::remove(Place name) const {
  return operation(core_, removal(std::move(name), &Stubs::remove));
}

Pending<> AsyncMount::remove_directory(Place name) const {
  return operation(core_, removal(std::move(name), &Stubs::rmdir));
}

Pending<> AsyncMount::set_attributes(Place file, const Changes& changes) const {
  return operation(core_, [file = std::move(file), changes](Job& job) -> Step<Value> {
    // A cached name could lead to a file that has since been moved away.
    const Handle handle = co_await handle_of(job, file, LastLink::kFollow, Source::kServer);
    co_await detail::set_attributes(job, handle, changes);
    co_return Value();
  });
}

}  // namespace rdmarpc::nfs
