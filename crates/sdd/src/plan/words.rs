//! The few words that structure cannot stand in for, such as whether a listed file is written or only read.
//!
//! A plan in a language that is missing here is still read by its shape.

/// Whether `text` holds one of the space-separated `words`. A trailing `*` allows any ending and `_` is a space.
/// Scripts that are written without spaces match anywhere.
fn holds(text: &str, words: &str) -> bool {
    let text = text.to_lowercase();
    // Nearly every word is absent, and `contains` shows that far sooner than a search for its places does.
    let may_be_there = |word: &&str| text.contains(word.split(['*', '_']).next().unwrap_or_default());
    words.split(' ').filter(may_be_there).any(|word| {
        let stem = word.trim_end_matches('*').replace('_', " ");
        let joins = |c: char| c.is_alphabetic() && !is_unspaced(c);
        text.match_indices(&stem).any(|(at, _)| {
            let ends = word.ends_with('*') || !text[at + stem.len()..].starts_with(joins);
            stem.starts_with(is_unspaced) || (ends && !text[..at].ends_with(joins))
        })
    })
}

/// Chinese, Japanese and Korean, where nothing marks the end of a word.
pub fn is_unspaced(c: char) -> bool {
    ('\u{2e80}'..='\u{d7ff}').contains(&c)
}

pub fn is_task(word: &str) -> bool {
    "task tâche tarea tarefa aufgabe taak zadanie görev задача завдання 任务 任務 タスク 作業 작업 태스크"
        .split(' ')
        .any(|task| task == word)
}

/// Other names for a unit of work, as opposed to an option, a question or a risk.
pub fn is_stage(word: &str) -> bool {
    holds(word, "phase step stage milestone chunk fase étape etapa шаг этап 阶段 階段 步骤 步驟 フェーズ 단계")
}

pub fn names_files(label: &str) -> bool {
    // "File watching" is a subject, not a label, so the singular needs a second sign.
    let singular = label == "file" || (holds(label, "file") && (holds(label, "map structure list") || writes(label)));
    singular || holds(label, "files fichier* archivo* arquivo* ficheiro* datei* файл* 文件 檔案 ファイル 파일")
}

pub fn names_constraints(label: &str) -> bool {
    holds(label, "constraints contraintes restricciones restrições vorgaben ограничения 约束 約束 制約 제약")
}

pub fn introduces_base(text: &str) -> bool {
    holds(text, "paths 路径 路徑") && holds(text, "relative_to 相对 相對")
}

pub fn writes(verb: &str) -> bool {
    holds(
        verb,
        "creat* modif* add new edit* updat* chang* delet* remov* renam* move rewrit* replac* extend touch* \
         créer crear criar созда* измен* удал* 创建 新增 新建 修改 删除 建立 刪除 作成 変更 削除 생성 수정 삭제",
    )
}

/// Whether a verb or a label says that its files are only looked at.
pub fn only_reads(verb: &str) -> bool {
    let looks = "read verify reference* ref see keep run check inspect review consult reuse use* consume* produce* \
                 context spec pattern* existing none interfaces vérifier lire провер* 验证 驗證 参考 參考 参照 只读 \
                 读取 阅读 运行 保留 复用 检查 確認 참고 참조 확인";
    denies_change(verb) || (holds(verb, looks) && !writes(verb))
}

/// Whether words open by saying that a file stays as it is, or out of the repository.
pub fn denies_change(remark: &str) -> bool {
    let denials = "unchanged untouched unmodified read-only read_only no_change* no_edit* no_modif* not_modif* \
                   not_touch* not_chang* not_edit* not_committed reference_only run_only verify_only \
                   不修改 不改 不动 不变 不提交 无需修改 変更なし";
    holds(remark, denials)
}

pub fn is_conjunction(word: &str) -> bool {
    "and or to plus et ou y e und и или 和 与 與 及 以及 或 と 및".split(' ').any(|known| known == word.to_lowercase())
}

/// The note to the agent with which Superpowers opens a plan, in any translation.
pub fn addresses_agents(line: &str) -> bool {
    holds(line, "executing-plans subagent-driven-development")
        && line.split([':', '：']).next().is_some_and(|label| holds(label, "agent* claude 代理 エージェント 에이전트"))
}

pub fn titles_plan(title: &str) -> bool {
    let plan = holds(title, "plan plano план 计划 計劃 計畫 計画 계획");
    holds(title, "implementation_plan") || (plan && !titles_design(title))
}

pub fn titles_design(title: &str) -> bool {
    holds(title, "design spec specification readme diseño conception дизайн 设计 設計 规格 規格 설계")
}
