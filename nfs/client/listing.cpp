// Mount::list(): through a directory, page by page.
#include <fmt/format.h>

#include <set>
#include <unordered_set>

#include "nfs/client/connection.h"
#include "proto/text.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

/// How often a listing starts again, and how often it asks again for a page that came empty.
constexpr int kMaxRestarts = 100;
constexpr int kMaxEmptyPages = 10;

std::optional<File> details_of(const entry3& /*entry*/) { return std::nullopt; }

std::optional<File> details_of(const entryplus3& entry) {
  const nfs_fh3& handle = entry.object.post_op_fh3_u.handle;
  const fattr3& attributes = entry.attributes.post_op_attr_u.attributes;
  if (entry.object.follows == FALSE || entry.attributes.follows == FALSE ||
      bytes_of(handle).empty() || !has_known_type(attributes)) {
    return std::nullopt;
  }
  return File{to_handle(handle), to_attributes(attributes)};
}

class DirectoryWalk {
 public:
  DirectoryWalk(const Mount& mount, Connection& connection, const Handle& directory,
                const std::function<void(Entry)>& visit)
      : mount_(mount), connection_(connection), directory_(directory), visit_(visit) {}

  void run() {
    while (!ended_ && with_details_) read_detailed_page();
    while (!ended_) read_plain_page();
  }

 private:
  void read_detailed_page() {
    const std::uint32_t count = connection_.list_bytes();
    const auto reply = connection_.ask([&](Stubs nfs) {
      return nfs.readdirplus({AsOpaque{directory_}, cookie_, verifier_, count, count});
    });
    if (!reply && !is_unavailable(reply.error())) throw Exception(reply.error());
    const nfsstat3 status = reply ? reply->results().status : NFS3ERR_NOTSUPP;
    if (status == NFS3ERR_NOTSUPP || status == NFS3ERR_TOOSMALL) {
      with_details_ = false;
    } else {
      take(status, reply->results().READDIRPLUS3res_u.ok);
    }
  }

  void read_plain_page() {
    const auto request = [&](Stubs nfs) {
      return nfs.readdir({AsOpaque{directory_}, cookie_, verifier_, connection_.list_bytes()});
    };
    const TypedReply reply = connection_.ask(request).value();
    take(reply.results().status, reply.results().READDIR3res_u.ok);
  }

  template <typename Page>
  void take(nfsstat3 status, const Page& page) {
    if (status == NFS3ERR_BAD_COOKIE || status == NFS3ERR_NOT_SYNC) return restart();
    if (status != NFS3_OK) throw Exception(error_for(status));
    // Linux keeps the first page's verifier, so a server need not repeat it.
    if (page.cookieverf != 0) verifier_ = page.cookieverf;
    for (const auto* entry = page.entries; entry != nullptr; entry = entry->nextentry) {
      cookie_ = entry->cookie;
      add(std::string(entry->name.filename3_val, entry->name.filename3_len), details_of(*entry));
    }
    ended_ = page.eof != FALSE;
    if (ended_) return;
    empty_pages_ = page.entries == nullptr ? empty_pages_ + 1 : 0;
    if (page.entries == nullptr ? empty_pages_ > kMaxEmptyPages : !cookies_.insert(cookie_).second)
      bad_server("lists a directory in a loop");
  }

  /// The server has forgotten our place, as some do whenever the directory changes.
  void restart() {
    if (++restarts_ > kMaxRestarts) {
      throw Exception(error_for(std::errc::resource_unavailable_try_again,
                                "the server keeps losing its place in the directory "
                                "(NFS3ERR_BAD_COOKIE); is the directory changing?"));
    }
    cookie_ = 0;
    verifier_ = 0;
    cookies_ = {0};
  }

  void add(std::string name, std::optional<File> known) {
    // Some servers count the NUL that ends a C string.
    while (name.ends_with('\0')) name.pop_back();
    if (name == "." || name == "..") return;
    if (name.empty() || name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
      bad_server(fmt::format("listed {}, which cannot be a file's name", in_quotes(name)));
    }
    if (!names_.insert(name).second) return;
    Result<File> file = known ? std::move(*known) : mount_.look_up(directory_, name);
    if (!file && file.error().kind != ErrorKind::kFailed) throw Exception(file.error());
    if (!file && file.error().code == std::errc::no_such_file_or_directory) return;
    visit_({std::move(name), std::move(file)});
  }

  const Mount& mount_;
  Connection& connection_;
  const Handle& directory_;
  const std::function<void(Entry)>& visit_;
  bool with_details_ = true;
  bool ended_ = false;
  std::uint64_t cookie_ = 0;
  std::uint64_t verifier_ = 0;
  int restarts_ = 0;
  int empty_pages_ = 0;
  std::set<std::uint64_t> cookies_{0};     ///< Where pages have begun since the last restart.
  std::unordered_set<std::string> names_;  ///< So that a restart gives none twice.
};

}  // namespace

Result<> Mount::list(const Handle& directory, const std::function<void(Entry)>& visit) const {
  return attempt([&] { DirectoryWalk(*this, *connection_, directory, visit).run(); });
}

}  // namespace rdmarpc::nfs
