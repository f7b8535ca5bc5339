#include "nfs/server/v4/state/client_record.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sodium.h>
#include <sys/file.h>

#include <fstream>

#include "proto/bytes.h"
#include "proto/text.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr std::string_view kRecordMagic = "rdmarpc clients";
constexpr char kRecordVersion = 1;
constexpr std::size_t kLeasePosition = kRecordMagic.size() + 1;
constexpr std::size_t kRecordHeadBytes = kLeasePosition + 4;
constexpr std::size_t kDigestBytes = Digest().size();
constexpr std::uintmax_t kMostRecordBytes = 64 << 20;

[[noreturn]] void fail_on_record(std::string_view action, const std::filesystem::path& path,
                                 int error) {
  throw std::system_error(error, std::generic_category(),
                          fmt::format("cannot {} {}", action, in_quotes(path.native())));
}

void append_digest(std::string& text, const Digest& digest) {
  text.append(digest.begin(), digest.end());
}

Digest digest_at(std::string_view text, std::size_t position) {
  Digest digest{};
  std::ranges::copy(text.substr(position, kDigestBytes), digest.begin());
  return digest;
}

}  // namespace

Digest digest_of(std::string_view bytes) {
  Digest digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  return digest;
}

ClientRecord::ClientRecord(const std::string& directory, const std::string& instance) {
  if (directory.empty()) return;
  directory_ = transport::Descriptor(open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory_) fail_on_record("open", directory, errno);
  const std::filesystem::path first = std::filesystem::absolute(directory) / "nfs4-clients";
  path_ = fmt::format("{}-{:02x}", first.native(), fmt::join(digest_of(instance), ""));
  if (std::filesystem::exists(path_)) return;
  if (flock(directory_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) path_ = first;
}

ClientRecord::Content ClientRecord::load() const {
  if (path_.empty() || !std::filesystem::exists(path_)) return {};
  const bool is_plain = std::filesystem::is_regular_file(path_);
  std::string text(is_plain ? std::min(std::filesystem::file_size(path_), kMostRecordBytes) : 0,
                   '\0');
  if (is_plain && !std::ifstream(path_, std::ios::binary).read(text.data(), std::ssize(text)))
    fail_on_record("read", path_, errno);
  const bool has_head =
      text.starts_with(kRecordMagic) && text.size() >= kRecordHeadBytes + kDigestBytes;
  const std::size_t end = text.size() - kDigestBytes;
  const bool has_our_version = has_head && text[kRecordMagic.size()] == kRecordVersion;
  if (!has_our_version || (end - kRecordHeadBytes) % kDigestBytes != 0 ||
      digest_at(text, end) != digest_of(std::string_view(text).substr(0, end))) {
    throw std::runtime_error(fmt::format(
        "{} is damaged{}. Remove it to start; NFS clients then lose the locks that they hold",
        in_quotes(path_.native()),
        has_head && !has_our_version ? ", or from a newer rdmarpcd" : ""));
  }
  Content content{
      std::chrono::seconds(load_be<std::uint32_t>(std::as_bytes(std::span(text)), kLeasePosition))};
  for (std::size_t position = kRecordHeadBytes; position < end; position += kDigestBytes)
    content.clients.insert(digest_at(text, position));
  return content;
}

void ClientRecord::store(const Content& content) const {
  if (path_.empty()) return;
  std::string text = std::string(kRecordMagic) + kRecordVersion + std::string(4, '\0');
  store_be(std::as_writable_bytes(std::span(text)), kLeasePosition,
           static_cast<std::uint32_t>(content.lease.count()));
  for (const Digest& client : content.clients) append_digest(text, client);
  append_digest(text, digest_of(text));

  const std::string temporary = path_.native() + ".new";
  const transport::Descriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file) errno = ENOSPC;  // For a short write.
  if (file && write(file.get(), text.data(), text.size()) == std::ssize(text) &&
      fsync(file.get()) == 0 && rename(temporary.c_str(), path_.c_str()) == 0 &&
      fsync(directory_.get()) == 0) {
    return;
  }
  const int error = errno;
  unlink(temporary.c_str());
  unlink(path_.c_str());
  fsync(directory_.get());
  fail_on_record("write", path_, error);
}

}  // namespace rdmarpc::nfs::v4
