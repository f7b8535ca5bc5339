// A key-value store that calls its clients when a key that they watch changes.
#pragma once

#include <map>
#include <set>
#include <string>

#include "store.rdmarpc.h"

/// It has no lock, so add it with RunOn::kLoop to a server of one thread.
class Store : public store_1_server {
 public:
  void store_watch(const store_text& key, rdmarpc::Responder<rdmarpc::Void> responder) override {
    const rdmarpc::Caller caller = responder.request().caller().value();
    const std::uint64_t id = caller.connection_id();
    if (!watchers_.contains(id) && caller.on_gone([this, id] { watchers_.erase(id); }))
      watchers_.emplace(id, Watcher{caller});
    Watcher& watcher = watchers_.at(id);
    watcher.keys.insert(key);
    watcher.untold.insert(key);
    tell(watcher);
    responder.reply();
  }

  void store_put(const store_entry& entry, rdmarpc::Responder<rdmarpc::Void> responder) override {
    values_[entry.key] = entry.value;
    for (auto& [id, watcher] : watchers_) {
      if (!watcher.keys.contains(entry.key)) continue;
      watcher.untold.insert(entry.key);
      tell(watcher);
    }
    responder.reply();
  }

 private:
  struct Watcher {
    rdmarpc::Caller caller;
    std::set<std::string> keys{};
    std::set<std::string> untold{};
    bool is_called = false;
  };

  /// One call at a time, so a slow watcher hears only the latest value, and costs no more memory.
  void tell(Watcher& watcher) {
    if (watcher.is_called || watcher.untold.empty()) return;
    watcher.is_called = true;
    const std::string key = watcher.untold.extract(watcher.untold.begin()).value();
    watcher_1_client(watcher.caller.client())
        .watcher_changed({rdmarpc::AsString{key.c_str()}, rdmarpc::AsString{values_[key].c_str()}})
        .then([this, id = watcher.caller.connection_id()](const auto& outcome) {
          const auto found = watchers_.find(id);
          if (found == watchers_.end()) return;
          found->second.is_called = false;
          outcome ? tell(found->second) : void(watchers_.erase(found));
        });
  }

  std::map<std::string, std::string> values_;
  std::map<std::uint64_t, Watcher> watchers_;
};
