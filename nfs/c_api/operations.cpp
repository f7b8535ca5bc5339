#include "nfs/c_api/operations.h"

#include "rpc/c_api/conversions.h"

namespace rdmarpc::nfs::c_api {
namespace {

template <typename T>
T* required(T* field, const char* complaint) {
  if (field == nullptr) throw std::invalid_argument(complaint);
  return field;
}

const char* path_of(const rdmarpc_nfs_op& op) { return required(op.path, "the op has no path"); }
const char* other_of(const rdmarpc_nfs_op& op) { return required(op.other, "the op has no other"); }
const OpenFile& file_of(const rdmarpc_nfs_op& op) {
  return required(op.file, "the op has no file")->file;
}

MutableBytes buffer_of(const rdmarpc_nfs_op& op) {
  if (op.size > 0) required(op.buffer, "the op has a size and no buffer");
  return {static_cast<std::byte*>(op.buffer), op.size};
}

/// `make` takes the operation's memory, as pieces.
template <typename Piece, typename Make>
Operation with_memory(const rdmarpc_nfs_op& op, Make make) {
  if (op.pieces == nullptr) {
    const Piece whole = buffer_of(op);
    return make(std::span(&whole, 1));
  }
  thread_local std::vector<Piece> pieces;  // So that even a long list needs no allocation.
  pieces.clear();
  for (const iovec& piece : std::span(op.pieces, op.piece_count))
    pieces.emplace_back(static_cast<std::byte*>(piece.iov_base), piece.iov_len);
  return make(pieces);
}

bool has(const rdmarpc_nfs_op& op, std::uint32_t flag) { return (op.flags & flag) != 0; }

OpenOptions open_options(const rdmarpc_nfs_op& op) {
  if (has(op, ~std::uint32_t{RDMARPC_NFS_CREATE | RDMARPC_NFS_EXCLUSIVE | RDMARPC_NFS_TRUNCATE}))
    throw std::invalid_argument("OPEN takes RDMARPC_NFS_CREATE and its like, and no O_ flags");
  OpenOptions options{.truncate = has(op, RDMARPC_NFS_TRUNCATE)};
  if (has(op, RDMARPC_NFS_CREATE)) options.create = Creation::kIfMissing;
  if (has(op, RDMARPC_NFS_EXCLUSIVE)) options.create = Creation::kExclusive;
  rdmarpc::c_api::set_unless_zero(options.mode, op.mode);
  return options;
}

Changes changes_of(const rdmarpc_nfs_op& op) {
  const rdmarpc_nfs_stat& given = *required(op.stat, "the op has no stat");
  if (has(op, RDMARPC_NFS_NO_FOLLOW)) throw std::invalid_argument("SET_STAT always follows links");
  Changes changes;
  if (has(op, RDMARPC_NFS_SET_MODE)) changes.mode = given.mode & 07777;
  if (has(op, RDMARPC_NFS_SET_UID)) changes.uid = given.uid;
  if (has(op, RDMARPC_NFS_SET_GID)) changes.gid = given.gid;
  if (has(op, RDMARPC_NFS_SET_SIZE)) changes.size = given.size;
  if (has(op, RDMARPC_NFS_SET_ACCESSED)) changes.accessed = Time(Time::duration(given.accessed_ns));
  if (has(op, RDMARPC_NFS_SET_MODIFIED)) changes.modified = Time(Time::duration(given.modified_ns));
  return changes;
}

Operation without_timeout(const AsyncMount& mount, const rdmarpc_nfs_op& op) {
  switch (op.opcode) {
    case RDMARPC_NFS_READ_FILE:
      return mount.read_file(path_of(op), buffer_of(op));
    case RDMARPC_NFS_OPEN:
      return mount.open(path_of(op), open_options(op));
    case RDMARPC_NFS_READ:
      return with_memory<MutableBytes>(op, [&](std::span<const MutableBytes> memory) {
        return file_of(op).read_pieces(op.offset, memory);
      });
    case RDMARPC_NFS_WRITE:
    case RDMARPC_NFS_WRITE_UNCOMMITTED:
      return with_memory<Bytes>(op, [&](std::span<const Bytes> data) {
        return op.opcode == RDMARPC_NFS_WRITE
                   ? file_of(op).write_pieces(op.offset, data)
                   : file_of(op).write_pieces_uncommitted(op.offset, data);
      });
    case RDMARPC_NFS_COMMIT:
      return file_of(op).commit();
    case RDMARPC_NFS_CLOSE:
      return file_of(op).close();
    case RDMARPC_NFS_STAT:
      return mount.find(path_of(op),
                        has(op, RDMARPC_NFS_NO_FOLLOW) ? LastLink::kKeep : LastLink::kFollow);
    case RDMARPC_NFS_SET_STAT:
      return mount.set_attributes(path_of(op), changes_of(op));
    case RDMARPC_NFS_LIST:
      return mount.list(path_of(op));
    case RDMARPC_NFS_MKDIR:
      return mount.make_directory(path_of(op), op.mode != 0 ? op.mode : 0755);
    case RDMARPC_NFS_RMDIR:
      return mount.remove_directory(path_of(op));
    case RDMARPC_NFS_REMOVE:
      return mount.remove(path_of(op));
    case RDMARPC_NFS_RENAME:
      return mount.rename(path_of(op), other_of(op));
    case RDMARPC_NFS_LINK:
      return mount.link(path_of(op), other_of(op));
    case RDMARPC_NFS_SYMLINK:
      return mount.make_symlink(path_of(op), other_of(op));
    case RDMARPC_NFS_READLINK:
      buffer_of(op);
      return mount.read_link(path_of(op));
    default:
      throw std::invalid_argument("the op has no known opcode");
  }
}

}  // namespace

Operation prepare(const AsyncMount& mount, const rdmarpc_nfs_op& op) {
  if (op.reserved[0] != 0 || op.reserved[1] != 0)
    throw std::invalid_argument("the op's reserved fields are not zero");
  Operation operation = without_timeout(mount, op);
  if (op.timeout_ms == 0) return operation;
  const auto with_timeout = [&](auto& pending) -> Operation {
    return std::move(pending).timeout(std::chrono::milliseconds(op.timeout_ms));
  };
  return std::visit(with_timeout, operation);
}

Request::Request(const rdmarpc_nfs_op& op) noexcept
    : tag(op.tag), closed(op.opcode == RDMARPC_NFS_CLOSE ? op.file : nullptr) {
  if (op.opcode == RDMARPC_NFS_READLINK) text = {static_cast<char*>(op.buffer), op.size};
  if (op.opcode != RDMARPC_NFS_WRITE && op.opcode != RDMARPC_NFS_WRITE_UNCOMMITTED) return;
  if (op.pieces == nullptr) {
    written = op.size;
    return;
  }
  for (const iovec& piece : std::span(op.pieces, op.piece_count)) written += piece.iov_len;
}

rdmarpc_nfs_file* Files::add(OpenFile file) {
  const std::scoped_lock lock(mutex_);
  all_.push_front({std::move(file)});
  all_.front().self = all_.begin();
  return &all_.front();
}

void Files::erase(rdmarpc_nfs_file* file) {
  const std::scoped_lock lock(mutex_);
  all_.erase(file->self);
}

}  // namespace rdmarpc::nfs::c_api
