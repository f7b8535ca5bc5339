// Through a directory, page by page.
#include <fmt/format.h>

#include <set>
#include <unordered_set>

#include "nfs/client/pipeline.h"
#include "nfs/client/walking.h"
#include "proto/text.h"

namespace rdmarpc::nfs {
namespace detail {
namespace {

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

/// For the entries of a page that came without their details.
constexpr std::size_t kLookUpsAtOnce = 16;

}  // namespace

class DirectoryWalk {
 public:
  explicit DirectoryWalk(Handle directory) : directory_(std::move(directory)) {}

  /// None at the end.
  Step<std::vector<Entry>> next(Job& job) {
    // A page that was left half done cannot be asked for again: its names count as given.
    while (state_ && !ended_ && found_.empty()) state_ = co_await read_page(job).result();
    if (!state_) co_return state_.error();
    co_return std::exchange(found_, {});
  }

 private:
  struct Named {
    std::string name;
    std::optional<File> details;
  };

  Step<> read_page(Job& job) {
    asked_ = job.mount().cache.now();
    named_.clear();
    const Step<> page = with_details_ ? read_detailed_page(job) : read_plain_page(job);
    co_await page;
    auto next = named_.begin();
    co_await pipeline(
        kLookUpsAtOnce,
        [&] { return next != named_.end() ? complete(job, *next++) : Step<Entry>(); },
        [&](Entry entry) {
          if (entry.file || entry.file.error().code != std::errc::no_such_file_or_directory)
            found_.push_back(std::move(entry));
          return true;
        });
  }

  Step<> read_detailed_page(Job& job) {
    const std::uint32_t count = job.mount().limits.list_bytes;
    const auto request = [&](Stubs nfs) {
      return nfs.readdirplus({AsOpaque{directory_}, cookie_, verifier_, count, count});
    };
    const auto reply = co_await call(job, request, Accept::kAnyStatus).result();
    if (!reply && !is_unavailable(reply.error())) throw Exception(reply.error());
    const nfsstat3 status = reply ? reply->results().status : NFS3ERR_NOTSUPP;
    if (status == NFS3ERR_NOTSUPP || status == NFS3ERR_TOOSMALL) {
      with_details_ = false;
    } else {
      take(status, reply->results().READDIRPLUS3res_u.ok);
    }
  }

  Step<> read_plain_page(Job& job) {
    const auto request = [&](Stubs nfs) {
      return nfs.readdir({AsOpaque{directory_}, cookie_, verifier_, job.mount().limits.list_bytes});
    };
    const auto reply = co_await call(job, request, Accept::kAnyStatus);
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
    if (names_.insert(name).second) named_.push_back({std::move(name), std::move(known)});
  }

  Step<Entry> complete(Job& job, Named& named) {
    Entry entry{std::move(named.name)};
    if (named.details) {
      job.mount().cache.remember_entry(directory_, entry.name, *named.details, asked_);
      entry.file = *std::move(named.details);
    } else {
      entry.file = co_await look_up(job, directory_, entry.name, Source::kServer).result();
    }
    if (!entry.file && entry.file.error().kind != ErrorKind::kFailed) co_return entry.file.error();
    co_return entry;
  }

  Handle directory_;
  Result<> state_;
  Clock::time_point asked_;
  std::vector<Named> named_;
  std::vector<Entry> found_;
  bool with_details_ = true;
  bool ended_ = false;
  std::uint64_t cookie_ = 0;
  std::uint64_t verifier_ = 0;
  int restarts_ = 0;
  int empty_pages_ = 0;
  std::set<std::uint64_t> cookies_{0};     ///< Where pages have begun since the last restart.
  std::unordered_set<std::string> names_;  ///< So that a restart gives none twice.
};

}  // namespace detail

using namespace detail;

Pending<std::vector<Entry>> AsyncMount::list(Place directory) const {
  auto body = [directory = std::move(directory)](Job& job) -> Step<Value> {
    Handle handle = co_await handle_of(job, directory, LastLink::kFollow, Source::kServer);
    DirectoryWalk walk(std::move(handle));
    std::vector<Entry> all;
    while (true) {
      std::vector<Entry> page = co_await walk.next(job);
      if (page.empty()) co_return Value(std::move(all));
      std::ranges::move(page, std::back_inserter(all));
    }
  };
  return operation<std::vector<Entry>>(core_, std::move(body));
}

DirectoryPages AsyncMount::list_in_pages(Handle directory) const {
  DirectoryPages pages;
  pages.core_ = core_;
  pages.walk_ = std::make_shared<DirectoryWalk>(std::move(directory));
  return pages;
}

Pending<std::vector<Entry>> DirectoryPages::next() const {
  return operation<std::vector<Entry>>(core_, [walk = walk_](Job& job) -> Step<Value> {
    std::vector<Entry> page = co_await walk->next(job);
    co_return Value(std::move(page));
  });
}

}  // namespace rdmarpc::nfs
