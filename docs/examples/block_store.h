// A block store on a file. Data moves between the file and the wire with no copy in user space.
#pragma once

#include <unistd.h>

#include <cerrno>

#include "block.rdmarpc.h"

/// Its methods block, so add it with RunOn::kWorker.
class BlockStore : public blocks_1_server {
 public:
  explicit BlockStore(int file) : file_(file) {}

  void block_read(const block_range& range,
                  rdmarpc::Responder<block_read_result> responder) override {
    if (range.size > BLOCK_MAX)
      return responder.reply({.error = EINVAL, .block_read_result_u = {}});
    const rdmarpc::MutableBytes memory = responder.request().allocate(range.size);
    const ssize_t size =
        pread(file_, memory.data(), memory.size(), static_cast<off_t>(range.offset));
    if (size < 0) return responder.reply({.error = errno, .block_read_result_u = {}});
    block_read_result result{};
    result.block_read_result_u.data =
        rdmarpc::AsOpaque{memory.first(static_cast<std::size_t>(size))};
    responder.reply(result);
  }

  void block_write(const block_write_args& args, rdmarpc::Responder<int> responder) override {
    const rdmarpc::Bytes data = rdmarpc::bytes_of(args.data);  // Where the RDMA Read put it.
    const ssize_t size = pwrite(file_, data.data(), data.size(), static_cast<off_t>(args.offset));
    if (size < 0) return responder.reply(errno);
    responder.reply(size == std::ssize(data) ? 0 : ENOSPC);
  }

 private:
  int file_;
};
