// The operations that look, and change nothing.
#include "nfs/client/walking.h"

namespace rdmarpc::nfs {

using namespace detail;

Pending<File> AsyncMount::find(Place file, LastLink last) const {
  return operation<File>(core_, [file = std::move(file), last](Job& job) -> Step<Value> {
    Result<File> found = co_await detail::find(job, file, last, Source::kCache).result();
    if (!found) co_return found.error();
    co_return Value(*std::move(found));
  });
}

Pending<Space> AsyncMount::space(Place file) const {
  return operation<Space>(core_, [file = std::move(file)](Job& job) -> Step<Value> {
    const Handle handle = co_await handle_of(job, file, LastLink::kFollow, Source::kCache);
    const auto reply = co_await call(job, [&](Stubs nfs) { return nfs.fsstat(AsOpaque{handle}); });
    const FSSTAT3resok& ok = reply.results().FSSTAT3res_u.ok;
    co_return Value(Space{ok.tbytes, ok.fbytes, ok.abytes, ok.tfiles, ok.ffiles, ok.afiles});
  });
}

Pending<bool> AsyncMount::may_write(Place file) const {
  return operation<bool>(core_, [file = std::move(file)](Job& job) -> Step<Value> {
    const Handle handle = co_await handle_of(job, file, LastLink::kFollow, Source::kCache);
    const auto reply = co_await call(
        job, [&](Stubs nfs) { return nfs.access({AsOpaque{handle}, ACCESS3_MODIFY}); });
    co_return Value((reply.results().ACCESS3res_u.ok.access & ACCESS3_MODIFY) != 0);
  });
}

Pending<std::string> AsyncMount::read_link(Place link) const {
  return operation<std::string>(core_, [link = std::move(link)](Job& job) -> Step<Value> {
    const Handle handle = co_await handle_of(job, link, LastLink::kKeep, Source::kCache);
    std::string target = co_await detail::read_link(job, handle);
    co_return Value(std::move(target));
  });
}

}  // namespace rdmarpc::nfs
