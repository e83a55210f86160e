//! The client's side of one conversation: initialise, open a session, prompt.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::PermissionOptionKind::{AllowOnce, RejectOnce};
use agent_client_protocol::v1::schema::{
    AuthMethod, AuthenticateRequest, Implementation, InitializeRequest, LoadSessionRequest, NewSessionRequest,
    NewSessionResponse, PromptRequest, PromptResponse, RequestPermissionRequest, ResumeSessionRequest,
    SessionConfigOption, SessionConfigOptionCategory, SessionId, SessionNotification, SessionUpdate,
    SetSessionConfigOptionRequest, StopReason, ToolCall, ToolCallId, ToolCallStatus, ToolCallUpdate,
};
use agent_client_protocol::{Agent, Client, ConnectTo, Error, on_receive_notification, on_receive_request};

use super::permission::{Permissions, choose};
use crate::attempt::Attempt;
use crate::{Call, Place};

pub(super) enum Event {
    /// The session is open, and the prompt is on its way. The id is given if the agent can resume it.
    Prompting(Option<String>),
    Update(Box<SessionUpdate>),
    /// Some agents announce a tool call only by asking for permission.
    Permitted(ToolCallId),
    Note(String),
    Ended(Result<Box<PromptResponse>, Error>),
}

/// The tool calls under way. An update, and a request for permission too, holds only what has changed.
#[derive(Clone, Default)]
struct Tools(Arc<Mutex<HashMap<ToolCallId, ToolCall>>>);

impl Tools {
    fn update(&self, update: ToolCallUpdate) -> ToolCall {
        let mut tools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let id = update.tool_call_id;
        let mut tool = tools.remove(&id).unwrap_or_else(|| ToolCall::new(id.clone(), "a tool call"));
        tool.update(update.fields);
        if !matches!(tool.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            tools.insert(id, tool.clone());
        }
        tool
    }
}

/// Sends to `events` can't fail, since the receiver outlives the future.
pub(super) fn converse<T: ConnectTo<Client> + 'static>(
    transport: T,
    attempt: &Attempt,
    events: Sender<Event>,
) -> impl Future<Output = ()> + use<T> {
    let call = Call { prompt: super::prompt(attempt), ..attempt.call.clone() };
    let known = super::home::recognise(attempt.program);
    let login = Login {
        chosen: attempt.agent.login.clone(),
        may_guess: !known.chooses_login && !known.has_login(attempt.place),
    };
    let place = attempt.place.clone();
    let resume = attempt.resume.map(|session| SessionId::new(session.id.clone()));
    let permissions = Permissions::new(&call, &place);
    let updates = events.clone();
    let asked = events.clone();
    let tools = Tools::default();
    let announced = tools.clone();
    async move {
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    match &notification.update {
                        SessionUpdate::ToolCall(tool) => drop(announced.update(tool.clone().into())),
                        SessionUpdate::ToolCallUpdate(update) => drop(announced.update(update.clone())),
                        _ => {}
                    }
                    let _ = updates.send(Event::Update(Box::new(notification.update)));
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let tool = tools.update(request.tool_call);
                    let granted = permissions.allows(&tool).then(|| choose(&request.options, AllowOnce)).flatten();
                    let _ = asked.send(match granted {
                        Some(_) => Event::Permitted(tool.tool_call_id),
                        None => Event::Note(format!("[refused: {}]", tool.title)),
                    });
                    match granted.or_else(|| choose(&request.options, RejectOnce)) {
                        Some(response) => responder.respond(response),
                        None => responder.respond_with_error(Error::invalid_params()),
                    }
                },
                on_receive_request!(),
            );
        let talk = async |agent: ConnectionTo<Agent>| {
            let result = prompt(&agent, call, &place, resume, login, &events).await;
            let _ = events.send(Event::Ended(result.map(Box::new)));
            Ok(())
        };
        if let Err(error) = client.connect_with(transport, talk).await {
            let _ = events.send(Event::Ended(Err(error)));
        }
    }
}

/// How to authenticate, if the agent asks for that.
struct Login {
    chosen: Option<String>,
    /// False where another way could replace the user's own login.
    may_guess: bool,
}

impl Login {
    /// Nobody is there to use a browser, so of several ways only one with a key is tried unasked.
    fn choose<'a>(&'a self, offered: &'a [String]) -> Option<&'a String> {
        let guess = match offered {
            [only] => Some(only),
            _ => offered.iter().find(|method| method.to_lowercase().contains("key")),
        };
        self.chosen.as_ref().or(guess.filter(|_| self.may_guess))
    }

    async fn new_session(
        &self,
        agent: &ConnectionTo<Agent>,
        place: &Place,
        methods: &[AuthMethod],
    ) -> Result<NewSessionResponse, Error> {
        let open = || agent.send_request(NewSessionRequest::new(&place.dir)).block_task();
        let mut refusal = match open().await {
            Err(error) if i32::from(error.code) == super::AUTH_REQUIRED => error,
            other => return other,
        };
        let offered: Vec<String> = methods.iter().map(|method| method.id().to_string()).collect();
        let Some(method) = self.choose(&offered) else {
            if !offered.is_empty() {
                refusal.message +=
                    &format!(" Log in with its own command, or set its `login` to one of {}.", offered.join(", "));
            }
            return Err(refusal);
        };
        agent.send_request(AuthenticateRequest::new(method.clone())).block_task().await?;
        open().await
    }
}

async fn prompt(
    agent: &ConnectionTo<Agent>,
    call: Call,
    place: &Place,
    resume: Option<SessionId>,
    login: Login,
    events: &Sender<Event>,
) -> Result<PromptResponse, Error> {
    let own = Implementation::new("prd", env!("CARGO_PKG_VERSION"));
    let hello = agent.send_request(InitializeRequest::new(ProtocolVersion::V1).client_info(own)).block_task().await?;
    let can = hello.agent_capabilities;
    let resumable = can.load_session || can.session_capabilities.resume.is_some();
    // Whatever the cause, a fresh call is the way on, and it will show any trouble with the login.
    let unknown = |_| Error::new(-32002, "unknown session");
    let (id, options) = match resume {
        Some(_) if !resumable => return Err(unknown(Error::method_not_found())),
        Some(id) if can.load_session => {
            let loaded = agent.send_request(LoadSessionRequest::new(id.clone(), &place.dir)).block_task().await;
            (id, loaded.map_err(unknown)?.config_options)
        }
        Some(id) => {
            let resumed = agent.send_request(ResumeSessionRequest::new(id.clone(), &place.dir)).block_task().await;
            (id, resumed.map_err(unknown)?.config_options)
        }
        None => {
            let session = login.new_session(agent, place, &hello.auth_methods).await?;
            (session.session_id, session.config_options)
        }
    };
    if call.prompt.is_empty() {
        return Ok(PromptResponse::new(StopReason::EndTurn));
    }
    if let Some(model) = &call.model {
        let chooses = |option: &SessionConfigOption| {
            option.category == Some(SessionConfigOptionCategory::Model) || option.id.to_string() == "model"
        };
        match options.into_iter().flatten().find(chooses) {
            Some(option) => {
                let request = SetSessionConfigOptionRequest::new(id.clone(), option.id, model.as_str());
                agent.send_request(request).block_task().await?;
            }
            None => {
                drop(events.send(Event::Note(format!("[{model} is not used: the agent offers no choice of model]"))))
            }
        }
    }
    let _ = events.send(Event::Prompting(resumable.then(|| id.to_string())));
    agent.send_request(PromptRequest::new(id, vec![call.prompt.into()])).block_task().await
}
