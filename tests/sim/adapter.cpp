#include "tests/sim/adapter.h"

#include "proto/rpcrdma/transport_header.h"

#include "proto/ensure.h"

namespace rdmarpc::sim {

using namespace transport;

Adapter::Adapter(Network& network, const SocketAddress& address, const QueuePairOptions& options,
                 std::uint64_t peer_id)
    : QueuePair(network.context_),
      network_(network),
      side_(peer_id == 0 ? network.clients : network.servers),
      id_(network.next_id_++),
      peer_id_(peer_id),
      is_server_(peer_id != 0),
      address_(address),
      options_(options),
      receives_(options.receives) {
  network_.adapters_.emplace(id_, this);
}

void Adapter::leave() {
  if (network_.adapters_.erase(id_) == 0) return;
  for (const auto& [name, key] : keys_) side_.keys_bound -= key.bound ? 1 : 0;
  side_.keys_reserved -= to_u32(keys_.size());
  side_.reads_outstanding -= reads_outstanding_;
  if (!silent_) arrive(peer_id_, [](Adapter& peer) { peer.close(transport::peer_closed()); });
}

std::string_view Adapter::cut(bool silently) {
  silent_ = silently;
  close({ErrorKind::kDisconnected, "the link was cut"});
  if (!established_) return "set-up";
  if (revoking_) return "revocation";
  if (reads_outstanding_ + reads_inbound_ > 0) return "a Read";
  if (queue_.empty()) return "a wait";
  return queue_.front().request.opcode == Opcode::kWrite ? "a Write" : "a Send";
}

void Adapter::stall(Duration time) {
  last_arrival_ = std::max(last_arrival_, context().loop->after(time));
}

bool Adapter::exposes(Bytes memory) const {
  return std::ranges::any_of(keys_, [&](const auto& each) {
    const Key& key = each.second;
    return key.bound && key.memory.data() < memory.data() + memory.size() &&
           memory.data() < key.memory.data() + key.memory.size();
  });
}

void Adapter::fault(const std::string& what) {
  network_.faults.push_back(what);
  close({ErrorKind::kProtocol, what});
}

Capabilities Adapter::capabilities() const {
  return {.send_slots = std::min(options_.send_slots, network_.options.max_send_slots),
          .receives = options_.receives,
          .sends_invalidate = true,
          .accepts_invalidate = network_.options.has_windows,
          .revokes_in_flight = network_.options.has_windows};
}

void Adapter::begin() {
  if (Data data = events().private_data(capabilities()); network_.options.carries_private_data) {
    offered_ = std::move(data);
  }
  if (!is_server_) return schedule(id_, network_.options.delay, &Adapter::on_request);
  if (!network_.adapters_.contains(peer_id_)) return close(transport::peer_closed());
  Adapter& client = *network_.adapters_.at(peer_id_);
  client.peer_id_ = id_;
  for (const auto& [end, other] : {std::pair(this, &client), std::pair(&client, this)}) {
    end->link_ = {.capabilities = end->capabilities(),
                  .ird = std::min(end->options_.ird, other->options_.ord),
                  .ord = std::min(end->options_.ord, other->options_.ird),
                  .peer_private_data = other->offered_};
  }
  schedule(id_, {}, &Adapter::establish);
  arrive(peer_id_, &Adapter::establish);
}

void Adapter::on_request() {
  const auto port = network_.ports_.find(address_.to_string());
  if (port == network_.ports_.end() || !network_.has_device_) {
    return close({ErrorKind::kUnreachable, "Connection refused"});
  }
  SocketAddress from = address_;
  reinterpret_cast<sockaddr_in*>(from.get())->sin_port = htons(id_);
  // The server may hand the request to another loop, and it refuses one by dropping it.
  const auto refuse = [id = id_](Network* network) {
    const auto client = network->adapters_.find(id);
    if (client != network->adapters_.end()) {
      client->second->close({ErrorKind::kUnreachable, "Connection refused"});
    }
  };
  std::unique_ptr<Network, decltype(refuse)> unanswered(&network_, refuse);
  port->second(Incoming{from, [from, id = id_, unanswered = std::move(unanswered)](
                                  Provider& /*unused*/, const QueuePairOptions& options) mutable {
                          return std::make_unique<Adapter>(*unanswered.release(), from, options,
                                                           id);
                        }});
}

void Adapter::establish() {
  established_ = true;
  events().on_established(link_);
}

void Adapter::schedule(std::uint64_t id, Duration delay, Event event) {
  network_.at(context().loop->after(delay), [&network = network_, id, event = std::move(event)] {
    const auto found = network.adapters_.find(id);
    if (found != network.adapters_.end() && !found->second->closed()) event(*found->second);
  });
}

void Adapter::arrive(std::uint64_t id, Event event) {
  const auto found = network_.adapters_.find(id);
  if (found == network_.adapters_.end()) return;
  const Options& options = network_.options;
  const bool varies = options.jitter > Duration::zero();
  found->second->stall(options.delay +
                       (varies ? Duration(context().random()) % options.jitter : Duration()));
  schedule(
      id, found->second->last_arrival_ - context().loop->now(),
      [event = std::move(event)](Adapter& peer) {
        if (peer.is_server_ || !peer.network_.holding_servers_) return event(peer);
        peer.network_.held_traffic_.emplace_back([&network = peer.network_, id = peer.id_, event] {
          if (network.adapters_.contains(id)) network.adapters_.at(id)->schedule(id, {}, event);
        });
      });
}

void Adapter::transmit(std::size_t size, Event depart) {
  const TimePoint now = context().loop->now();
  const double nanoseconds = static_cast<double>(size) / network_.options.bytes_per_ns;
  link_free_ = std::max(link_free_, now) + Duration(static_cast<Duration::rep>(nanoseconds));
  schedule(id_, link_free_ - now, std::move(depart));
}

Result<RemoteAddress> Adapter::reserve_key(Bytes memory, Access access) {
  ensure(!memory.empty());
  // The lowest free key, so that one released too early soon names other memory.
  std::uint32_t name = 1;
  while (keys_.contains(name)) ++name;
  const std::uint64_t base = std::uint64_t{0xfeed} << 40 | std::uint64_t{name} << 32;
  keys_[name] = {.memory = memory, .access = access, .base = base};
  ++side_.keys_reserved;
  return RemoteAddress{name, base};
}

void Adapter::release_key(std::uint32_t key) {
  ensure(!keys_.at(key).bound);
  keys_.erase(key);
  --side_.keys_reserved;
}

void Adapter::post(WorkId id, std::span<const WorkRequest> chain) {
  if (closed()) return;
  slots_used_ += chain.size();
  if (slots_used_ > capabilities().send_slots) return fault("send queue overflow");
  Counts& counts = side_.counts;
  ++counts.chains;
  for (const WorkRequest& request : chain) {
    count(request);
    const auto one_if = [&](Opcode opcode) { return request.opcode == opcode ? 1U : 0U; };
    counts.sends += one_if(Opcode::kSend) + one_if(Opcode::kSendInvalidate);
    counts.sends_with_invalidate += one_if(Opcode::kSendInvalidate);
    counts.writes += one_if(Opcode::kWrite);
    counts.reads += one_if(Opcode::kRead);
    counts.invalidates += one_if(Opcode::kInvalidate);
    if (request.opcode == Opcode::kRead && ++reads_posted_ > link_.ord) ++counts.blocked_reads;
    if (request.opcode <= Opcode::kSendInvalidate) check_credits(request.local);
    queue_.push_back({.request = request, .id = {}});
  }
  queue_.back().id = id;
  queue_.back().chain_size = chain.size();
  schedule(id_, {}, &Adapter::run_queue);
}

/// A long message does not show its type, but only a call has a Read list.
bool Adapter::is_call(Bytes send) {
  proto::TransportHeader header;
  XdrReader in(send);
  proto::decode_header(in, header);
  if (header.proc != proto::RdmaProc::kMsg) return !header.read_list.empty();
  return load_be<std::uint32_t>(in.rest(), 4) == 0;
}

/// RFC 8166, 3.3.1, for each direction, from the bytes alone.
void Adapter::check_credits(Bytes send) {
  if (!network_.options.checks_credits) return;
  if (is_call(send)) {
    if (++calls_out_ > grant_) fault("a call beyond the grant");
    if (receives_ < calls_out_ + granted_ - std::min(calls_in_, granted_))
      fault("a call without a Receive for its reply");
    return;
  }
  granted_ = load_be<std::uint32_t>(send, 8);
  if (granted_ == 0) fault("a grant of 0");
  if (receives_ + --calls_in_ < granted_ + calls_out_) fault("a grant beyond the Receives posted");
  // Or the spare ones would hide a Receive that is replaced too late.
  if (receives_ + calls_in_ < options_.receives) fault("a reply before its Receive is replaced");
}

void Adapter::run_queue() {
  while (!revoking_ && !closed() && next_sequence_ - first_sequence_ < queue_.size()) {
    const WorkRequest request = queue_[next_sequence_ - first_sequence_].request;
    if (request.opcode == Opcode::kRead && reads_outstanding_ >= link_.ord) return;
    const std::uint64_t sequence = next_sequence_++;
    if (request.opcode == Opcode::kRead) {
      start_read(sequence, request);
    } else if (request.opcode == Opcode::kBind) {
      keys_.at(request.remote.key).bound = true;
      ++side_.keys_bound;
      finish(sequence);
    } else if (request.opcode == Opcode::kInvalidate) {
      revoking_ = true;
      schedule(id_, network_.options.revocation_time, [=](Adapter& self) {
        self.revoking_ = false;
        if (self.unbind(request.remote.key)) self.finish(sequence);
        self.run_queue();
      });
    } else {
      start_message(sequence, request);
    }
  }
}

void Adapter::start_message(std::uint64_t sequence, const WorkRequest& request) {
  transmit(request.local.size(), [=](Adapter& self) {
    self.arrive(self.peer_id_,
                [=, data = Data(request.local.begin(), request.local.end())](Adapter& peer) {
                  if (!peer.on_message(request, data)) return;
                  const Options& options = peer.network_.options;
                  peer.schedule(peer.peer_id_, options.delay + options.completion_delay,
                                [=](Adapter& sender) { sender.finish(sequence); });
                });
  });
}

void Adapter::start_read(std::uint64_t sequence, const WorkRequest& request) {
  ++reads_outstanding_;
  side_.most_reads_outstanding = std::max(side_.most_reads_outstanding, ++side_.reads_outstanding);
  std::ranges::fill(request.sink(), std::byte{0xdd});
  transmit(0, [=](Adapter& self) {
    self.arrive(self.peer_id_, [=](Adapter& peer) {
      if (++peer.reads_inbound_ > peer.link_.ird) return peer.fault("a Read beyond IRD");
      peer.serve_read(sequence, request);
    });
  });
}

void Adapter::serve_read(std::uint64_t sequence, const WorkRequest& request) {
  if (network_.holding_responses_) {
    network_.held_responses_.emplace_back([=, &network = network_, id = id_] {
      if (network.adapters_.contains(id)) network.adapters_.at(id)->serve_read(sequence, request);
    });
    return;
  }
  transmit(request.local.size(), [=](Adapter& self) {
    const std::byte* source = self.check(request.remote, request.local.size(), Access::kRemoteRead);
    if (source == nullptr) return;
    --self.reads_inbound_;
    self.arrive(self.peer_id_,
                [=, data = Data(source, source + request.local.size())](Adapter& reader) {
                  copy_bytes(data, request.sink());
                  --reader.reads_posted_;
                  --reader.reads_outstanding_;
                  --reader.side_.reads_outstanding;
                  reader.finish(sequence);
                  reader.run_queue();
                });
  });
}

void Adapter::finish(std::uint64_t sequence) {
  queue_[sequence - first_sequence_].done = true;
  while (!queue_.empty() && queue_.front().done && !closed()) {
    const Work work = queue_.front();
    queue_.pop_front();
    ++first_sequence_;
    slots_used_ -= work.chain_size;
    if (work.id) events().on_complete(*work.id);
  }
}

std::byte* Adapter::check(RemoteAddress address, std::size_t size, Access access) {
  const auto found = keys_.find(address.key);
  if (found == keys_.end() || !found->second.bound) {
    fault("access with an invalid key");
    return nullptr;
  }
  const Key& key = found->second;
  const std::uint64_t start = address.offset - key.base;
  if (key.access != access || start > key.memory.size() || size > key.memory.size() - start) {
    fault("access beyond the key's rights or bounds");
    return nullptr;
  }
  return const_cast<std::byte*>(key.memory.data()) + start;
}

bool Adapter::on_message(const WorkRequest& request, const Data& data) {
  if (request.opcode == Opcode::kWrite) {
    if (data.empty()) return true;  // Its key is not checked.
    std::byte* to = check(request.remote, data.size(), Access::kRemoteWrite);
    // Some pieces land now, and the others in any order before the next Send.
    for (Bytes rest = data; to != nullptr && !rest.empty();) {
      const Bytes piece = take_front(rest, 1 + context().random() % (data.size() / 2 + 1));
      if (context().random() % 2 == 0) {
        std::ranges::copy(piece, to);
      } else {
        unplaced_.push_back({to, {piece.begin(), piece.end()}});
      }
      to += piece.size();
    }
    return !closed();
  }
  if (receives_ == 0) fault("a Send without a Receive");
  if (data.size() > options_.receive_bytes) fault("a Send larger than its Receive");
  std::optional<std::uint32_t> invalidated;
  if (request.opcode == Opcode::kSendInvalidate) {
    if (!network_.options.has_windows) fault("Send With Invalidate on an ordinary region");
    invalidated = request.remote.key;
  }
  if (closed() || (invalidated && !unbind(*invalidated))) return false;
  --receives_;
  if (network_.options.checks_credits && is_call(data)) {
    ++calls_in_;
  } else if (network_.options.checks_credits) {
    --calls_out_;
    // A call that waits for a slot was allowed by an earlier grant.
    const bool may_wait = capabilities().send_slots < options_.send_slots;
    grant_ = std::max(may_wait ? grant_ : 0, load_be<std::uint32_t>(data, 8));
  }
  place_all();
  events().on_receive(data, invalidated);
  return true;
}

void Adapter::place_all() {
  std::ranges::shuffle(unplaced_, context().random);
  for (const Unplaced& piece : std::exchange(unplaced_, {}))
    std::ranges::copy(piece.data, piece.to);
}

bool Adapter::unbind(std::uint32_t key) {
  const auto found = keys_.find(key);
  if (found == keys_.end() || !found->second.bound) {
    fault("invalidation of an invalid key");
    return false;
  }
  place_all();  // At the last moment at which they may.
  found->second.bound = false;
  --side_.keys_bound;
  return true;
}

}  // namespace rdmarpc::sim
