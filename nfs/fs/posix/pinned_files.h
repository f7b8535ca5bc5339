#pragma once

#include <rdmarpc/nfs_file_system.h>

#include <map>
#include <mutex>

#include "nfs/fs/posix/descriptor_quota.h"
#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// The files of one tree that clients have open. For any thread.
class PinnedFiles {
 public:
  std::unique_ptr<Hold> pin(Node& node, const FileId& id, DescriptorQuota::Ticket ticket) {
    return std::make_unique<Pin>(*this, node.share(), id, std::move(ticket));
  }

  /// Empty if it is not pinned. Throws Failure.
  Descriptor find(const FileId& id) {
    const std::scoped_lock lock(mutex_);
    for (auto [each, end] = pins_.equal_range(id.number); each != end; ++each) {
      const Pin& pin = *each->second;
      if (pin.id == id) return opened(Descriptor(fcntl(pin.descriptor->get(), F_DUPFD_CLOEXEC, 0)));
    }
    return {};
  }

 private:
  struct Pin;
  using Pins = std::multimap<std::uint64_t, const Pin*>;

  struct Pin final : Hold {
    Pin(PinnedFiles& owner, std::shared_ptr<const Descriptor> held, const FileId& file,
        DescriptorQuota::Ticket counted)
        : table(owner), ticket(std::move(counted)), descriptor(std::move(held)), id(file) {
      const std::scoped_lock lock(table.mutex_);
      place = table.pins_.emplace(id.number, this);
    }
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() override {
      const std::scoped_lock lock(table.mutex_);
      table.pins_.erase(place);
    }

    PinnedFiles& table;
    DescriptorQuota::Ticket ticket;
    std::shared_ptr<const Descriptor> descriptor;
    FileId id;
    Pins::iterator place;
  };

  std::mutex mutex_;
  Pins pins_;
};

}  // namespace rdmarpc::nfs::posix
