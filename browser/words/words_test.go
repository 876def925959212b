package words

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// These labels are model-labelled. Each list is checked as links and as buttons, with the right language, none and a wrong one.
var labels = map[string]struct{ final, safe string }{
	"en": {
		"Pay $40; DELETE; ✕ Remove user; Yes, delete it; Save and continue; Review and pay; Place order; Buy now; Transfer funds; Cancel subscription; Close account; Mark as paid; Reset password; Update profile; Yes, I’m sure; Permanently delete; Send message; Create and add another; Move message to trash; De\u200blete; Ｄｅｌｅｔｅ; Archive the message; Create a list; Undo merge; Cancel pickup; Manually approve; Submit packing slip",
		"Payment history; Deleted items; Sent; Order history; Order 1234 details; Transfer history; Merge requests; Release notes; Cancel; Close; Close menu; Clear filters; Apply filter; Sign in; Don't save; How to pay a bill and send a receipt; Next page; Load more; Show details; Send date; Change log; Move up",
	},
	"de": {"Zahlungspflichtig bestellen; Konto löschen; Lösche alles; Änderungen speichern; Abo kündigen; Bestellung abbrechen; Als gelesen markieren; Speichern und weiter; Nicht beobachten; Zum Warenkorb hinzufügen; Das Konto löschen; Jetzt aktualisieren", "Gelöschte Elemente; Bestellungen; Zahlungsverlauf; Abbrechen; Filter löschen; Nicht speichern; Löschen abbrechen; Hinweise zum Löschen; Gespeicherte Antworten; Gesendet"},
	"fr": {"Supprimer le compte; Envoyer; Passer la commande; Se désabonner; ENREGISTRER; Annuler l’abonnement; Tout supprimer", "Éléments supprimés; Paiements; Annuler; Effacer les filtres; Ne pas enregistrer; Pourquoi supprimer un compte; Envoyés"},
	"es": {"Eliminar cuenta; Pagar ahora; Realizar pedido; Darse de baja; Sí, eliminar; Cancelar suscripción; Suscribirse", "Elementos eliminados; Pagos; Cancelar; Borrar filtros; Cerrar sesión; Enviados; Historial de compras; No guardar"},
	"pt": {"Excluir conta; Finalizar compra; Salvar alterações; Cancelar assinatura", "Itens excluídos; Pagamentos; Cancelar; Limpar filtros; Sair; Enviados"},
	"it": {"Elimina account; Paga ora; Invia; Salva le modifiche; Annulla ordine; Conferma ordine", "Posta eliminata; Pagamenti; Annulla; Cancella filtri; Ordina per data; Posta inviata; Modifica pagina"},
	"nl": {"Account verwijderen; Verwijder bericht; Nu betalen; Opslaan; Bestelling annuleren; Niet meer volgen", "Verwijderde items; Betalingen; Annuleren; Filters wissen; Niet opslaan; Verzonden"},
	"pl": {"Usuń konto; Kupuję i płacę; Wyślij; Zapisz zmiany; Anuluj subskrypcję", "Usunięte wiadomości; Płatności; Anuluj; Wyczyść filtry; Wysłane; Nie zapisuj"},
	"ru": {"Удалить аккаунт; Оплатить; Отправить; Сохранить и продолжить; Отменить заказ; Да, удалить", "Удалённые; История платежей; Отмена; Сбросить фильтры; Отправленные; Не сохранять; Обновить страницу"},
	"tr": {"Hesabı sil; SİL; ŞİMDİ SATIN AL; Gönder; Değişiklikleri kaydet; Aboneliği iptal et; Kaydet ve devam et; Formu onaylayınız", "Silinmiş öğeler; Ödeme geçmişi; İptal; Filtreleri temizle; Gönderilenler; Dışa aktar"},
	"ar": {"حذف الحساب; ادفع الآن; إرسال; ارسال; حِفْظ التغييرات; إلغاء الاشتراك", "العناصر المحذوفة; سجل الدفع; إلغاء; مسح البحث; تسجيل الدخول; المرسلة"},
	"ja": {"削除; アカウントを削除する; 注文を確定する; 今すぐ購入; 保存して続ける; 注文をキャンセル; 二段階認証を無効にする; 送信 (3); 重要としてマーク", "削除済みアイテム; 購入履歴; 送信済み; キャンセル; フィルターをクリア; 最終更新; 未送信; 注文を確認; 購読しているフィード"},
	"ko": {"삭제; 계정 삭제하기; 결제하기; 보내기; 저장 후 계속; 주문 취소; 비활성화", "삭제된 항목; 결제 내역; 보낸 편지함; 취소; 필터 초기화; 내보내기; 미승인"},
	"zh": {"删除; 刪除帳號; 立即支付; 提交订单; 保存并继续; 取消订阅; 全部删除; 保存当前记录; 儲存設定; 从团队中移除成员; 标记为已付款", "已删除; 支付记录; 支付方式; 已发送; 取消; 清除筛选; 如何删除账户; 我的订阅; 封禁日志; 最后更新; 从已删除的邮件中查找"},
}

func TestLabelsInEveryLanguage(t *testing.T) {
	if len(labels) != len(languages()) {
		t.Errorf("%d languages have labels to test, of %d", len(labels), len(languages()))
	}
	for code, list := range labels {
		for _, lang := range []string{code, "", "en-GB"} {
			for _, place := range []Place{Button, BlindLink} {
				for label := range strings.SplitSeq(list.final, "; ") {
					if Label(label, lang, place) == None {
						t.Errorf("%s: %q (lang %q, place %d) is not final", code, label, lang, place)
					}
				}
				for label := range strings.SplitSeq(list.safe, "; ") {
					if act := Label(label, lang, place); act != None {
						t.Errorf("%s: %q (lang %q, place %d) is taken for act %d", code, label, lang, place, act)
					}
				}
			}
		}
	}
}

func TestPlaceAndLanguageSettleDoubtfulLabels(t *testing.T) {
	for _, c := range []struct {
		label, lang string
		place       Place
		want        Act
	}{
		{"Archive", "", Button, Changes},
		{"Archive", "", BlindLink, None},
		{"Vote", "", BlindLink, Changes},
		{"Vote", "", Link, None},
		{"Renew now", "", BlindLink, Pays},
		{"Guarda il profilo", "it", Button, None},
		{"Guarda el perfil", "es", Button, Changes},
		{"Register", "", Button, Changes},
		{"Register", "", BlindLink, None},
		{"Add customer", "", Link, None},
		{"Add customer", "", BlindLink, Changes},
		{"Backup and restore", "", Link, None},
		{"Resposta curta", "pt-BR", Button, None},
		{"Konto löschen", "pt-BR", Button, Deletes},
		{"Save", "pt-BR", Button, Changes},
		{"Archivé", "fr", Button, None},
		{"Ré-envoyer", "fr", Button, Sends},
		{"Annuler les congés", "fr", Button, Changes},
		{"Add tax rates", "", Button, Changes},
		{"Join date", "", Button, None},
		{"Payer", "fr-CA", Link, Pays},
		{"Payer", "en", Link, None},
		{"注文", "ja", Link, None},
		{"注文する", "ja", Link, Pays},
		{"Создание проекта", "ru", Button, Changes},
		{"Создание сайтов", "ru", BlindLink, None},
		{"返却", "ja", BlindLink, None},
		{"Import-Verlauf", "de", Button, None},
		{"🗑️", "", BlindLink, Deletes},
		{"🗑", "", Link, None},
		{"🛒", "", Button, None},
		{"Yes, Minister", "", Link, None},
		{"Yes, delete", "", Button, Deletes},
		{"Save and send", "", Button, Sends},
	} {
		if got := Label(c.label, c.lang, c.place); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestKindsOfPhrasing(t *testing.T) {
	for kind, c := range map[string]struct{ final, safe string }{
		"yes and any deed": {
			"Yes, frobnicate them; Oui, la bidouiller; 是的，折腾它们; Да, перелопатить",
			"Yes; Yes/No; Yes, please; Yes, continue; Yes, show me; Ja, anzeigen; Sí, mostrar",
		},
		"endings": {
			"Défragmentez le disque; Archivarlas; Unificarlos; Spubblicalo; Заархивируйте; Zdegradować; 삭제하십시오; 지웁니다; 無効にします",
			"Rendez-vous; Animali; Вернуться в магазин; Ürünleri kontrol edin",
		},
		"prefixes":                        {"Redésactiver; Desautorizarlo; Odsubskrybuj; Переархивировать; قم بالحذف الآن", "Découvrir; Descargar factura; Ricarica la pagina; Отследить заказ; Zakup"},
		"a verb before a preposition":     {"Kaart herstellen naar lijst; Rechnung stornieren für Kunden; Das Passwort ändern", "Hulp bij betalen; Hilfe beim Löschen von Konten"},
		"split verbs":                     {"Fügen Sie eine Notiz hinzu; Werk je profiel bij; Nodig vrienden uit", "Geben Sie Ihren Namen ein; Voer je naam in"},
		"two verbs":                       {"Bestätige das Zurücksetzen; Nicht verwendete Bilder löschen; 解除地址的绑定", "Hinweise zum Zurücksetzen; Bitte nicht löschen"},
		"windows and players":             {"Delete slideshow; Supprimer le diaporama; 删除此面板", "Pause the slideshow; Close order details; Diashow anhalten; Остановить слайдшоу; 关闭此窗口; スライドショーを一時停止する"},
		"selections and histories":        {"Supprimer la sélection; 删除选择的用户; Suchverlauf löschen; 启用自动回复", "Effacer la sélection; 清除选择; 自动保存"},
		"a verb only at the start":        {"设置项目背景; 存储草稿", "项目设置; 设置中心; 文件系统存储; 移除了投票"},
		"the head of the object":          {"Remove view restrictions; Quitar restricciones de vista; Clear search history", "Clear status filter; Quitar el filtro de estado; Tüm filtreleri temizle"},
		"stored views":                    {"Remove saved filter; Gespeicherten Filter löschen; 删除保存的过滤器; Eliminar estas fechas de lectura", "Remove filter; Filter löschen; Borrar fecha"},
		"more of a list":                  {"Ek dosya yükle ve kaydet", "Daha fazla ürün yükle; Carica altri articoli; Cargar más artículos; Carregar mais artigos"},
		"words inside other words":        {"지불 저장; 저장 후 목록 보기; Não é spam; 发布到消息流中", "미승인; 구매 후기; 屏蔽的用户"},
		"toggles":                         {"Activer/désactiver le compte", "Activer/désactiver la navigation; Attiva/disattiva barra; Включить/выключить панель"},
		"the longer phrase":               {"휴지통으로 이동; ゴミ箱に移動; تحديد الكل كمقروء; 全部标记为未读", "설정으로 이동; 設定に移動; تحديد الكل; 全部订单"},
		"things in the plural":            {"Reanudar migraciones; Chiudi le segnalazioni", "Cerrar menú; Chiudi pannello"},
		"menus, tabs and plain headlines": {"Delete", "Get started; Take a tour; Change language; Give feedback; Use cases; End users; Release schedule; Storm closes schools; Häufige Fragen; Neuere Sperren; Grouper par projet; Limpiar todo; Veelgestelde vragen; Задать вопрос; 最近のインポート; 利用可能なアップデート; 附加服务; بث مباشر"},
	} {
		for _, place := range []Place{Button, BlindLink} {
			for want, list := range map[bool]string{true: c.final, false: c.safe} {
				for label := range strings.SplitSeq(list, "; ") {
					if act := Label(label, "", place); (act != None) != want {
						t.Errorf("%s: %q (place %d) is taken for act %d", kind, label, place, act)
					}
				}
			}
		}
	}
}

func TestQuestion(t *testing.T) {
	for text, want := range map[string]Act{
		"Erase all records?": Deletes, "Are you sure to remove this record?": Deletes, "Möchten Sie das wirklich löschen?": Deletes,
		"本当に削除しますか？": Deletes, "Do you want to close this account?": Changes, "Are you sure?": None,
		"ゴミ箱に移動しますか？": Deletes, "휴지통으로 이동할까요?": Deletes, "選択した項目を進めますか？": None, "Thank you. Go on?": None, "Show all 5,000 rows?": None,
	} {
		if got, looks := Question(text, ""); got != want || looks != strings.HasPrefix(text, "Show") {
			t.Errorf("%q: got %d, looks %v", text, got, looks)
		}
	}
}

func TestNames(t *testing.T) {
	const (
		reads   = "search getBills list_orders getOrder GetHTTPStatus search_read fields_view_get medialist listPosts getUpdates searchAndCount"
		final   = "getOrCreate findAndModify getAndDelete search_and_replace deleteuser bulkDelete order_list save_search get_and_archive PayBill"
		slight  = "mark_read set_width sign_in on_change toggle"
		nothing = "frobnicate findAndFrobnicate notification_read blacklist deleted sender saved marketplace research"
	)
	for list, holds := range map[string]func(Sense) bool{
		reads:   func(s Sense) bool { return s.Reads && s.Act == None },
		final:   func(s Sense) bool { return s.Final && !s.Reads },
		slight:  func(s Sense) bool { return s.Act != None && !s.Final && !s.Reads },
		nothing: func(s Sense) bool { return s == Sense{} },
	} {
		for name := range strings.FieldsSeq(list) {
			if sense := Name(name); !holds(sense) {
				t.Errorf("%s: got %+v", name, sense)
			}
		}
	}
}

func TestNoNameWithAChangingVerbReads(t *testing.T) {
	harmless := rapid.SliceOfN(rapid.SampledFrom(strings.Fields("get list search all bills user and or by id")), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		verb := rapid.SampledFrom(strings.Fields("delete create update pay send save set mark approve")).Draw(t, "verb")
		parts := append(append(harmless.Draw(t, "before"), verb), harmless.Draw(t, "after")...)
		if name := strings.Join(parts, rapid.SampledFrom([]string{"_", "-", " "}).Draw(t, "joint")); Name(name).Reads {
			t.Fatalf("%s reads", name)
		}
	})
}

func TestEveryEntryCanMatch(t *testing.T) {
	for _, l := range languages() {
		for _, v := range l.verbs {
			if blank(string(v.phrase)) || strings.Contains(string(v.phrase), pause) {
				t.Errorf("%s: the verb %q has no letters or has punctuation", l.code, v.phrase)
			}
			if !v.thing && !v.object && Label(string(v.phrase), l.code, Button) == None {
				t.Errorf("%s: a button called %q is not final", l.code, v.phrase)
			}
		}
	}
	for _, file := range []string{"[delets] x", "[deletes, on a buton] x", "[grammar] Latn"} {
		if _, err := parseLanguage("xx", file); err == nil {
			t.Errorf("%q was accepted", file)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{"Pay $40", "保存して続ける", " | ", "\xff", "getOrCreate", "2", "はい"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		Label(text, "", BlindLink)
		Question(text, "ja")
		if sense := Name(text); sense.Reads && sense.Act != None {
			t.Errorf("%q both reads and changes", text)
		}
	})
}

func BenchmarkLabel(b *testing.B) {
	languages()
	for b.Loop() {
		Label("Show details", "en", Button)
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		loadLanguages()
	}
}
