#include "rpc/channel/settings.h"

namespace rdmarpc::channel {
namespace {

constexpr std::uint32_t kDefaultInlineBytes = 4096;
constexpr std::uint32_t kDefaultReadDepth = 128;
/// An adapter completes in posting order, so a slow Read pins the slots of all later replies.
/// This asks for a whole window of them, at Linux's limit of 16 segments a chunk.
constexpr std::uint32_t kServerSlotsPerCredit = 17;
/// Two Binds, a Send and two Invalidates.
constexpr std::uint32_t kClientSlotsPerCredit = 5;
constexpr std::uint32_t kSpareSlots = 256;

Settings common_settings(const transport::Url& url, std::uint32_t credits,
                         std::uint32_t max_message_bytes, std::uint32_t inline_bytes) {
  credits = url.tuning.credits.value_or(credits);
  return {.scheme = url.scheme,
          .credits = credits,
          .has_own_credits = url.tuning.credits.has_value(),
          .max_message_bytes = max_message_bytes,
          .remote_invalidation = url.tuning.invalidate.value_or(true),
          .queue_pair = {.receives = credits,
                         .receive_bytes = url.tuning.inline_bytes.value_or(inline_bytes),
                         .route = url.tuning.route(),
                         .ack_timeout = url.tuning.ack_timeout,
                         .relaxed_ordering = url.tuning.relaxed.value_or(true)}};
}

}  // namespace

Settings client_settings(const transport::Url& url, std::uint32_t credits,
                         std::uint32_t max_message_bytes, std::uint32_t segment_bytes) {
  Settings settings = common_settings(url, credits, max_message_bytes, kDefaultInlineBytes);
  settings.segment_bytes = url.tuning.segment_bytes.value_or(segment_bytes);
  transport::QueuePairOptions& options = settings.queue_pair;
  options.send_slots = kClientSlotsPerCredit * settings.credits + kSpareSlots;
  options.ird = url.tuning.ird.value_or(kDefaultReadDepth);
  options.crc = url.tuning.crc.value_or(true);
  options.mpa_revision = url.tuning.mpa.value_or(2);
  return settings;
}

Settings server_settings(const transport::Url& url, std::uint32_t credits,
                         std::uint32_t max_message_bytes, std::uint32_t inline_bytes,
                         std::uint32_t read_depth) {
  Settings settings = common_settings(url, credits, max_message_bytes, inline_bytes);
  settings.throttle = url.tuning.throttle.value_or(true);
  transport::QueuePairOptions& options = settings.queue_pair;
  options.send_slots = kServerSlotsPerCredit * settings.credits + kSpareSlots;
  options.receives += kSpareReceives;
  options.ord = url.tuning.ord.value_or(read_depth);
  options.blind_ord = url.tuning.ord.value_or(1);
  // By default the initiator decides: Linux's siw does not ask for CRC, and fails with it.
  options.crc = url.tuning.crc.value_or(false);
  return settings;
}

}  // namespace rdmarpc::channel
