#include "cli/files/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/command.h"

namespace rdmarpc::cli {
namespace {

using namespace std::chrono_literals;

constexpr int kBarWidth = 30;

void draw(std::string line) {
  // A line that wraps could not be drawn over.
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    line.resize(std::min<std::size_t>(line.size(), window.ws_col - 1U));
  }
  std::ignore = std::fputs(fmt::format("\r{}\x1b[K", line).c_str(), stderr);
}

}  // namespace

ProgressBar::ProgressBar(std::optional<std::uint64_t> total_bytes)
    : total_bytes_(total_bytes), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() { wipe(); }

void ProgressBar::wipe() const {
  if (on_terminal_) std::ignore = std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::update(std::uint64_t done_bytes) {
  const auto now = std::chrono::steady_clock::now();
  if (!on_terminal_ || now < next_draw_) return;
  next_draw_ = now + 100ms;
  const auto done = static_cast<double>(done_bytes);
  const double seconds = std::chrono::duration<double>(now - start_).count();
  std::string line = fmt::format("{}  {}/s", human_bytes(done), human_bytes(done / seconds));
  if (const std::uint64_t total = total_bytes_.value_or(0); total > 0) {
    const double share = std::min(1.0, done / static_cast<double>(total));
    const std::string filled(static_cast<std::size_t>(share * kBarWidth), '#');
    line = fmt::format("[{:<{}}] {:3.0f}%  {}", filled, kBarWidth, share * 100, line);
  }
  draw(line);
}

}  // namespace rdmarpc::cli
