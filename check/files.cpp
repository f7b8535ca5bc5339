#include "check/files.h"

#include "check/finding.h"

namespace rdmarpc::check {
namespace {

/// In a Short READ reply or WRITE call, enough for all but the data.
constexpr std::size_t kAroundData = 512;

/// At most `most` bytes.
Data read_inline(Peer& peer, const File& file, std::size_t most) {
  const std::size_t step = peer.agreed().receive_bytes - kAroundData;
  Data content;
  while (content.size() < most) {
    const std::size_t count = std::min(step, most - content.size());
    const Data part =
        inline_data(nfs3::decode_read(ask(peer, nfs3::read(file.handle, content.size(), count))));
    if (part.empty()) break;
    content.insert(content.end(), part.begin(), part.end());
  }
  return content;
}

std::size_t count_written(Bytes results, std::size_t sent) {
  const std::uint32_t count = nfs3::decode_write(results);
  if (count > sent) broken("a WRITE of {} bytes was answered with a count of {}", sent, count);
  if (count == 0) weak("a WRITE of {} bytes wrote none", sent);
  return count;
}

}  // namespace

Data ask(Peer& peer, const nfs3::Request& request) {
  const Call call = peer.session().call(request);
  return results(call, peer.exchange(call));
}

nfs3::Handle look_up(Peer& peer, std::string_view name) {
  return nfs3::decode_lookup(ask(peer, nfs3::lookup(peer.session().directory().handle, name)));
}

File make_file(Peer& peer, std::size_t size) {
  Session& session = peer.session();
  const std::string name = session.new_name();
  nfs3::require_success(ask(peer, nfs3::create(session.directory().handle, name)));
  File file{look_up(peer, name), session.random_data(size)};
  const std::size_t step = peer.agreed().send_bytes - kAroundData;
  for (std::size_t done = 0; done < size;) {
    const Bytes part = Bytes(file.content).subspan(done, std::min(step, size - done));
    done += count_written(ask(peer, nfs3::write(file.handle, done, part)), part.size());
  }
  return file;
}

std::size_t largest_transfer_bytes(Peer& peer, const File& file) {
  const std::size_t allowed = nfs3::decode_fsinfo(ask(peer, nfs3::fsinfo(file.handle)));
  if (allowed < kKiB) skip("FSINFO allows only {} bytes", allowed);
  return std::min(allowed, kMiB);
}

Data random_path(Session& session) {
  Data path = session.random_data(201);
  for (std::byte& letter : path)
    letter = static_cast<std::byte>('a' + std::to_integer<int>(letter) % 26);
  return path;
}

Data inline_data(const nfs3::Item& item) {
  if (item.rest.size() < xdr_padded(item.length)) {
    broken("an item of {} bytes, with its roundup, has only {} in the Payload stream", item.length,
           item.rest.size());
  }
  const Bytes roundup = Bytes(item.rest).first(xdr_padded(item.length)).subspan(item.length);
  if (std::ranges::count(roundup, std::byte{0}) != std::ssize(roundup))
    broken({4506, "4.10"}, "roundup that is not zero, and so may be the server's old memory");
  return to_data(Bytes(item.rest).first(item.length));
}

void require_same(std::string_view what, Bytes found, Bytes expected) {
  if (found.size() != expected.size())
    broken("{} has {} bytes, not {}", what, found.size(), expected.size());
  const auto wrong = std::ranges::mismatch(found, expected).in1;
  if (wrong != found.end())
    broken("{} has wrong data from byte {} of {}", what, wrong - found.begin(), found.size());
}

void require_read(Bytes found, Bytes expected) {
  if (found.empty() && !expected.empty()) weak("a READ returned nothing before the file's end");
  require_same("the READ's result", found, take_front(expected, found.size()));
}

std::size_t require_stored(Peer& peer, const File& file, Bytes data, Bytes write_results) {
  const std::size_t count = count_written(write_results, data.size());
  // A word more, to find roundup that was stored as data.
  require_same("the file", read_inline(peer, file, count + 4), data.first(count));
  return count;
}

}  // namespace rdmarpc::check
