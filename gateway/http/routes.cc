#include "gateway/http/routes.h"

#include <chrono>

#include "base/exceptions.h"
#include "base/strings.h"
#include "base/times.h"
#include "gateway/http/changes.h"
#include "gateway/http/failure.h"
#include "gateway/http/parameters.h"
#include "gateway/http/progress_board.h"
#include "gateway/listings.h"
#include "gateway/web/page_json.h"
#include "gpu/kernel_names.h"
#include "report/csv.h"
#include "report/json.h"
#include "report/markdown.h"
#include "report/table_choice.h"
#include "report/terminal.h"

namespace purlin {
namespace {

constexpr std::string_view kApi = "/api/v1/";
constexpr const char* kJson = "application/json";
constexpr const char* kPlain = "text/plain; charset=utf-8";

// Enough for a UUID or a digest.
constexpr size_t kMaxRequestIdBytes = 64;

// The parameters that choose how a report is sent, and not what is in it.
struct ResponseFormat {
  std::string format;
  std::vector<std::string> tables;
  bool attachment = false;
};

absl::StatusOr<HttpResponse> Respond(Report whole, const ResponseFormat& wanted) {
  if (!wanted.tables.empty() && wanted.format != "csv")
    RETURN_IF_ERROR(KeepTables(wanted.tables, whole));
  const auto report = std::make_shared<const Report>(std::move(whole));
  const auto streamed = [&](const char* type, auto render) {
    return HttpResponse{
        .content_type = type,
        .stream = [report, render](const Output::Sink& sink) { return render(*report, sink); },
        .headers = {{"Purlin-Exit-Status", StrCat(report->exit_status)}}};
  };
  if (wanted.attachment) {
    if (report->attachments.empty()) return NotFound("this report has no attachment");
    return streamed("application/octet-stream", [](const Report& each, const auto& sink) {
      return each.attachments[0].stream(sink);
    });
  }
  if (wanted.format == "json") return streamed(kJson, RenderJson);
  if (wanted.format == "page") return streamed(kJson, RenderPageJson);
  if (wanted.format == "md" || wanted.format == "txt") {
    return streamed(
        kPlain, [markdown = wanted.format == "md"](const Report& each, const auto& sink) {
          const TextOptions options = {.shorten_name = ShortKernelName};
          return markdown ? RenderMarkdown(each, options, sink) : RenderText(each, options, sink);
        });
  }
  if (wanted.format != "csv")
    return InvalidArgument("output-format is json, md, txt or csv, not '%s'", wanted.format);
  ASSIGN_OR_RETURN(const Table* table,
                   ChooseCsvTable(*report, wanted.tables.empty() ? "" : wanted.tables.back()));
  return streamed("text/csv; charset=utf-8",
                  [table](const Report&, const auto& sink) { return RenderCsv(*table, sink); });
}

class Call {
 public:
  Call(const Site& site, const HttpRequest& request, ProgressBoard& board)
      : site_(site), request_(request), board_(board) {}

  std::string_view name() const { return name_; }

  absl::StatusOr<HttpResponse> Run() {
    const std::string_view target = request_.target;
    const size_t mark = std::min(target.find('?'), target.size());
    std::string_view path = target.substr(0, mark);
    const std::string& prefix = site_.path_prefix;
    if (!prefix.empty() && (path == prefix || path.starts_with(prefix + "/")))
      path.remove_prefix(prefix.size());
    if (request_.method != "GET" && (request_.method != "POST" || !path.starts_with(kApi))) {
      return absl::UnimplementedError(StrCat("this route does not take ", request_.method));
    }
    if (path == "/healthz" || path == "/readyz") {
      name_ = "probe";
      if (path == "/readyz") RETURN_IF_ERROR(site_.ready());
      return HttpResponse{.body = "ok\n"};
    }
    if (request_.server_is_busy) return absl::UnavailableError("the server is busy; try again");
    if (path.starts_with(kApi) || path == "/metrics") {
      ASSIGN_OR_RETURN(credentials_, CredentialsOf(request_, site_.proxy));
    }
    if (path.starts_with(kApi)) {
      ASSIGN_OR_RETURN(Parameters parameters,
                       DecodeParameters(StrCat(target.substr(std::min(mark + 1, target.size())),
                                               "&", request_.body)));
      return Api(path.substr(kApi.size()), std::move(parameters));
    }
    if (path.empty() || path == "/" || path == "/index.html") {
      name_ = "page";
      return HttpResponse{.content_type = "text/html; charset=utf-8",
                          .body = site_.page,
                          .headers = {{"Content-Security-Policy", site_.page_policy}}};
    }
    if (path != "/metrics" || !site_.metrics) return NotFound("there is no such route");
    name_ = "metrics";
    ASSIGN_OR_RETURN(std::string text, site_.metrics(credentials_));
    return HttpResponse{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                        .body = std::move(text)};
  }

 private:
  absl::StatusOr<HttpResponse> Api(std::string_view command, Parameters parameters) {
    credentials_.team = TakeParameter(parameters, "team").value_or(credentials_.team);
    if (command == "progress") return ProgressOf(TakeParameter(parameters, "id").value_or(""));
    RETURN_IF_ERROR(ApplyQueryHeaders());
    const ChangingRoute* change = FindChangingRoute(command);
    if (request_.method == "POST" && site_.admit && change != nullptr) {
      name_ = change->name;
      ASSIGN_OR_RETURN(const std::unique_ptr<ServerApi> api, site_.admit(credentials_));
      ASSIGN_OR_RETURN(const std::string answer, change->run(*api, std::move(parameters)));
      return HttpResponse{.content_type = kJson, .body = answer + "\n"};
    }
    const absl::StatusOr<bool> attachment = TakeSwitch(parameters, "attachment", false);
    const ResponseFormat wanted = {TakeParameter(parameters, "output-format").value_or("json"),
                                   TakeParameters(parameters, "table"), attachment.value_or(false)};
    const absl::StatusOr<Query> query =
        attachment.ok() ? QueryOf(command, parameters) : attachment.status();
    if (!query.ok()) {
      // A caller without a token learns nothing, not even what was wrong.
      RETURN_IF_ERROR(site_.answer(credentials_, {.command = "whoami"}).status());
      return query.status();
    }
    name_ = FindQueryCommand(command)->name;
    ASSIGN_OR_RETURN(Report report, site_.answer(credentials_, *query));
    return Respond(std::move(report), wanted);
  }

  // Only who sent a request can ask about it.
  std::string KeyOfRequest(const std::string& id) const {
    return StrCat(credentials_.authorization, "\n", credentials_.user, "\n", credentials_.team,
                  "\n", id);
  }

  absl::Status ApplyQueryHeaders() const {
    QueueTicket* ticket = QueueTicket::Current();
    if (ticket == nullptr) return absl::OkStatus();
    if (const std::string limit = request_.Header("purlin-timeout"); !limit.empty()) {
      const absl::StatusOr<Milliseconds> time = ParseDuration(limit);
      RETURN_IF_ERROR(WithContext(time.status(), "Purlin-Timeout"));
      QueryControl::Current()->LimitTime(*time);
    }
    const std::string id = request_.Header("purlin-request-id");
    if (id.size() > kMaxRequestIdBytes)
      return InvalidArgument("Purlin-Request-Id has at most %d characters", kMaxRequestIdBytes);
    if (!id.empty()) board_.List(KeyOfRequest(id), *ticket);
    return absl::OkStatus();
  }

  absl::StatusOr<HttpResponse> ProgressOf(const std::string& id) {
    name_ = "progress";
    RETURN_IF_ERROR(site_.answer(credentials_, {.command = "whoami"}).status());
    const std::optional<RequestProgress> progress = board_.Find(KeyOfRequest(id));
    // It has ended, or another server has it. Neither is an error.
    if (!progress) return HttpResponse{.status = 204};
    HttpResponse response = {.content_type = kJson};
    JsonWriter json(response.body);
    json.StartObject()
        .Key("stage")
        .Text(progress->stage)
        .Key("fraction")
        .Number(progress->fraction);
    json.Key("waiting").Bool(progress->waiting).EndObject();
    response.body += '\n';
    return response;
  }

  const Site& site_;
  const HttpRequest& request_;
  ProgressBoard& board_;
  Credentials credentials_;
  std::string_view name_ = "other";
};

}  // namespace

HttpHandler RoutesOf(Site site) {
  return [site = std::move(site),
          board = std::make_shared<ProgressBoard>()](const HttpRequest& request) {
    Call call(site, request, *board);
    HttpResponse response;
    const absl::Status status = CatchExceptions([&]() -> absl::Status {
      ASSIGN_OR_RETURN(response, call.Run());
      return absl::OkStatus();
    });
    if (!status.ok()) response = FailureResponse(status);
    response.ended = [&site, &request, name = StrCat("http/", call.name()),
                      status](const absl::Status& sent) {
      const std::chrono::duration<double> taken =
          std::chrono::steady_clock::now() - request.arrived;
      site.observe(name, status.ok() ? sent : status, taken.count());
    };
    return response;
  };
}

}  // namespace purlin
