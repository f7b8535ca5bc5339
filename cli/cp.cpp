#include <fmt/format.h>
#include <sys/stat.h>

#include "cli/files/copy.h"
#include "cli/files/files.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

bool is_url(std::string_view text) {
  const std::size_t colon = text.find("://");
  return colon != std::string_view::npos && text.find('/') > colon;
}

std::uint64_t total_bytes(const Item& item) {
  std::uint64_t total = item.is(nfs::FileType::kRegular) ? item.file.attributes.size : 0;
  for (const Item& child : item.children) total += total_bytes(child);
  return total;
}

}  // namespace

Copy::Copy(const Item& top, bool recursive)
    : umask_(current_umask()), setbacks_([this] {
        if (progress_) progress_->wipe();
      }) {
  if (top.is(nfs::FileType::kDirectory) && !recursive) {
    throw Failure(ExitCode::kUsage,
                  fmt::format("{} is a directory; add -r", in_quotes(top.path.native())));
  }
  const std::filesystem::path last = without_last_slash(top.path).filename();
  name_ = last.empty() || last == ".." ? std::filesystem::path(".") : last;
}

std::uint32_t Copy::mode_for(const Item& item) const {
  return item.file.attributes.mode & ACCESSPERMS & ~umask_;
}

void Copy::start(const Item& top) { progress_.emplace(total_bytes(top)); }

void Copy::count(std::uint64_t bytes) {
  done_bytes_ += bytes;
  if (progress_) progress_->update(done_bytes_);
}

void Copy::finish() {
  progress_.reset();
  setbacks_.throw_if_any("the copy is not complete");
}

std::uint32_t with_owner_bits(std::uint32_t made, std::uint32_t wanted) {
  return made & ALLPERMS & (wanted | ~std::uint32_t{S_IRWXU});
}

void refuse_special(const Item& item) {
  throw Failure(ExitCode::kFailed, fmt::format("cannot copy {}: it is a device, a pipe or a socket",
                                               in_quotes(item.path.native())));
}

void cp(const CpOptions& options) {
  const bool downloads = is_url(options.from);
  if (downloads == is_url(options.to) || options.from.empty() || options.to.empty()) {
    throw Failure(ExitCode::kUsage,
                  "one of FROM and TO must be a local path, and the other a URL "
                  "such as iwarp://HOST/absolute/path");
  }
  const nfs::Location location =
      nfs::Location::parse(downloads ? options.from : options.to).value();
  const nfs::Mount mount = open_mount(location, options.remote);
  if (downloads) return download(mount, location.path, options.to, options.recursive);
  upload(mount, options.from, location.path, options.recursive);
}

}  // namespace rdmarpc::cli
