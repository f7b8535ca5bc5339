#pragma once

#include "transport/provider.h"
#include "transport/verbs/device.h"
#include "transport/verbs/registrations.h"

namespace rdmarpc::verbs {

/// One loop's own handle on a device. librdmacm's is shared by the whole process, whose events we
/// must not take; and the kernel refuses work that a child of fork() posts through it.
class Adapter {
 public:
  /// The queues of one connection. Their verbs objects have it as their context.
  class User : public transport::ListHook<Adapter> {
   public:
    /// It may not be destroyed from inside.
    virtual void on_fault(Error fault) = 0;

   protected:
    ~User() = default;
  };

  /// Loops with consecutive numbers get different completion vectors.
  static Result<std::shared_ptr<Adapter>> open(transport::Context& context, ibv_device& device,
                                               std::uint32_t loop_number,
                                               transport::WarningHandler& warn);
  Adapter(transport::Context& context, DeviceContext verbs, Device device,
          std::uint32_t loop_number, transport::WarningHandler& warn);

  [[nodiscard]] ibv_context& verbs() const { return *verbs_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] int completion_vector() const;
  RegistrationGroup& registrations() { return registrations_; }

  void warn(std::string_view message) {
    if (warn_) warn_(message);
  }
  void add(User& user) { users_.push_back(user); }
  /// Passes on the asynchronous events that are waiting.
  void take_events();

 private:
  void on_event(const ibv_async_event& event);
  void fail_all();

  DeviceContext verbs_;
  Device device_;
  std::uint32_t loop_number_;
  transport::WarningHandler& warn_;
  transport::List<User, Adapter> users_;
  RegistrationGroup registrations_;
  transport::MemoryMap::Watcher removals_;
  transport::Watch events_;
};

}  // namespace rdmarpc::verbs
