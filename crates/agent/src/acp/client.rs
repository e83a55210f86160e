//! The client's side of one conversation: initialise, open a session, prompt.

use std::sync::mpsc::Sender;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::ConnectionTo;
use agent_client_protocol::v1::schema::{
    InitializeRequest, LoadSessionRequest, NewSessionRequest, PromptRequest, PromptResponse, RequestPermissionRequest,
    SessionConfigOptionCategory, SessionId, SessionNotification, SessionUpdate, SetSessionConfigOptionRequest,
};
use agent_client_protocol::{Agent, Client, ConnectTo, Error, on_receive_notification, on_receive_request};

use super::permission::Policy;
use crate::call::Attempt;
use crate::{Call, Place};

pub(super) enum Event {
    /// The session with this id is open, and the prompt is on its way.
    Prompting(String),
    Update(Box<SessionUpdate>),
    Note(String),
    Ended(Result<Box<PromptResponse>, Error>),
}

/// Sends to `events` can't fail, since the receiver outlives the future.
pub(super) fn converse<T: ConnectTo<Client> + 'static>(
    transport: T,
    attempt: &Attempt,
    events: Sender<Event>,
) -> impl Future<Output = ()> + use<T> {
    let (call, place) = (attempt.call.clone(), attempt.place.clone());
    let resume = attempt.resume.map(|session| SessionId::new(session.id.clone()));
    let policy = Policy::new(&call, &place);
    let (updates, asked) = (events.clone(), events.clone());
    async move {
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notification: SessionNotification, _| {
                    let _ = updates.send(Event::Update(Box::new(notification.update)));
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let allowed = policy.allows(&request.tool_call.fields);
                    if !allowed {
                        let title = request.tool_call.fields.title.as_deref().unwrap_or("a tool call");
                        let _ = asked.send(Event::Note(format!("[refused: {title}]")));
                    }
                    responder.respond(super::permission::answer(&request.options, allowed))
                },
                on_receive_request!(),
            );
        let talk = async |agent: ConnectionTo<Agent>| {
            let result = prompt(&agent, call, &place, resume, &events).await;
            let _ = events.send(Event::Ended(result.map(Box::new)));
            Ok(())
        };
        if let Err(error) = client.connect_with(transport, talk).await {
            let _ = events.send(Event::Ended(Err(error)));
        }
    }
}

async fn prompt(
    agent: &ConnectionTo<Agent>,
    call: Call,
    place: &Place,
    resume: Option<SessionId>,
    events: &Sender<Event>,
) -> Result<PromptResponse, Error> {
    let hello = agent.send_request(InitializeRequest::new(ProtocolVersion::V1)).block_task().await?;
    let (id, options) = match resume {
        Some(_) if !hello.agent_capabilities.load_session => return Err(Error::method_not_found()),
        Some(id) => {
            let loaded = agent.send_request(LoadSessionRequest::new(id.clone(), &place.dir)).block_task().await;
            // Whatever the cause, a fresh call is the way on, and it will show any trouble with the login.
            (id, loaded.map_err(|_| Error::new(-32002, "unknown session"))?.config_options)
        }
        None => {
            let session = agent.send_request(NewSessionRequest::new(&place.dir)).block_task().await?;
            (session.session_id, session.config_options)
        }
    };
    if let Some(model) = &call.model {
        match options.into_iter().flatten().find(|option| option.category == Some(SessionConfigOptionCategory::Model)) {
            Some(option) => {
                let request = SetSessionConfigOptionRequest::new(id.clone(), option.id, model.as_str());
                agent.send_request(request).block_task().await?;
            }
            None => {
                drop(events.send(Event::Note(format!("[{model} is not used: the agent offers no choice of model]"))))
            }
        }
    }
    let _ = events.send(Event::Prompting(id.to_string()));
    agent.send_request(PromptRequest::new(id, vec![call.prompt.into()])).block_task().await
}
