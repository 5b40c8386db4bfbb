--
-- PostgreSQL database dump
--

\restrict Ajm6n9vMwQfgxAxcbNpfVJs7EuzEtzbB5OTt3y5jn3yn2mPkRHxTCN0wvffFPfv

-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: answers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.answers (
    participant text NOT NULL,
    question text NOT NULL,
    answer text NOT NULL
);


--
-- Name: participants; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.participants (
    number integer NOT NULL,
    participant text NOT NULL,
    token text NOT NULL,
    platform text,
    platform_id text,
    submission_id text,
    treatment text NOT NULL,
    plan text NOT NULL,
    "position" integer NOT NULL,
    quiz_mistakes integer NOT NULL,
    completion_code text NOT NULL,
    started_at double precision NOT NULL,
    updated_at double precision NOT NULL,
    finished_at double precision,
    seen_at double precision NOT NULL,
    status text NOT NULL,
    draft text
);


--
-- Name: refusals; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.refusals (
    token text NOT NULL
);


--
-- Name: responses; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.responses (
    participant text NOT NULL,
    page text NOT NULL,
    subject text NOT NULL,
    value text NOT NULL,
    confidence integer,
    seconds double precision NOT NULL,
    photo text
);


--
-- Name: study; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.study (
    schema_version integer NOT NULL,
    design text NOT NULL,
    cookie_key text NOT NULL,
    researcher_secret text NOT NULL,
    last_number integer NOT NULL
);


--
-- Data for Name: answers; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.answers (participant, question, answer) FROM stdin;
P0001	age	30 to 44
P0001	attention_1	passed
P0001	difficulty	2
P0001	comments	
P0002	age	30 to 44
P0002	attention_1	passed
P0002	difficulty	2
P0002	comments	
P0003	age	30 to 44
P0003	attention_1	passed
P0003	difficulty	2
P0003	comments	
P0004	age	30 to 44
P0005	age	30 to 44
P0006	age	30 to 44
P0007	age	30 to 44
P0007	attention_1	failed
P0007	difficulty	2
P0007	comments	
P0008	age	30 to 44
P0008	attention_1	passed
P0009	age	30 to 44
\.


--
-- Data for Name: participants; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.participants (number, participant, token, platform, platform_id, submission_id, treatment, plan, "position", quiz_mistakes, completion_code, started_at, updated_at, finished_at, seen_at, status, draft) FROM stdin;
5	P0005	3d78d009aa3ed0889f8aad49dbc634fdd84935978b71d762e6be6ec3e8c4cf6f	prolific	scripted4	\N	explained	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["initial", "A61"], ["task", "A61"], ["initial", "A02"], ["task", "A02"], ["initial", "A79"], ["task", "A79"], ["initial", "A01"], ["task", "A01"], ["initial", "A67"], ["task", "A67"], ["initial", "A56"], ["task", "A56"], ["initial", "A20"], ["task", "A20"], ["initial", "A10"], ["task", "A10"], ["attention", "attention_1"], ["initial", "A73"], ["task", "A73"], ["initial", "A72"], ["task", "A72"], ["initial", "A05"], ["task", "A05"], ["initial", "A78"], ["task", "A78"], ["phase", "2"], ["task", "A66"], ["task", "A51"], ["task", "A18"], ["task", "A55"], ["after", ""], ["debriefing", ""], ["done", ""]]	10	0	7TW9G9GK	1798585885.3152976	1798585885.4020774	\N	1798585885.4020774	active	\N
3	P0003	325b1731651b1706d3174c7799f504777b6fdffa379c237c5c7252562f6ce443	prolific	scripted2	\N	advice	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["initial", "A40"], ["task", "A40"], ["initial", "A53"], ["task", "A53"], ["initial", "A17"], ["task", "A17"], ["initial", "A61"], ["task", "A61"], ["initial", "A22"], ["task", "A22"], ["initial", "A64"], ["task", "A64"], ["initial", "A12"], ["task", "A12"], ["initial", "A49"], ["task", "A49"], ["attention", "attention_1"], ["initial", "A07"], ["task", "A07"], ["initial", "A46"], ["task", "A46"], ["initial", "A21"], ["task", "A21"], ["initial", "A08"], ["task", "A08"], ["phase", "2"], ["task", "A63"], ["task", "A45"], ["task", "A58"], ["task", "A66"], ["after", ""], ["debriefing", ""], ["done", ""]]	37	0	N293CFXL	1798585884.811719	1798585885.1906955	1798585885.1784403	1798585885.1906955	active	\N
1	P0001	caa4b5b1519d802404a76fd51f0813208f973e5deba1905d268e6bc08546ff52	prolific	scripted0	\N	explained	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["initial", "A66"], ["task", "A66"], ["initial", "A05"], ["task", "A05"], ["initial", "A31"], ["task", "A31"], ["initial", "A68"], ["task", "A68"], ["initial", "A33"], ["task", "A33"], ["initial", "A71"], ["task", "A71"], ["initial", "A30"], ["task", "A30"], ["initial", "A46"], ["task", "A46"], ["attention", "attention_1"], ["initial", "A65"], ["task", "A65"], ["initial", "A48"], ["task", "A48"], ["initial", "A08"], ["task", "A08"], ["initial", "A07"], ["task", "A07"], ["phase", "2"], ["task", "A17"], ["task", "A20"], ["task", "A75"], ["task", "A34"], ["after", ""], ["debriefing", ""], ["done", ""]]	37	0	3Y62AXJK	1798585884.0958385	1798585884.5372643	1798585884.5242887	1798585884.5372643	active	\N
2	P0002	389a9ce392e85f69b0127bf013f3a1fd37610467ca60122899f80721a29a0549	prolific	scripted1	\N	control	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["task", "A25"], ["task", "A67"], ["task", "A13"], ["task", "A43"], ["task", "A64"], ["task", "A03"], ["task", "A14"], ["task", "A62"], ["attention", "attention_1"], ["task", "A27"], ["task", "A72"], ["task", "A26"], ["task", "A58"], ["phase", "2"], ["task", "A52"], ["task", "A34"], ["task", "A35"], ["task", "A05"], ["after", ""], ["debriefing", ""], ["done", ""]]	25	0	6QKG6EF5	1798585884.5641434	1798585884.7882035	1798585884.7731774	1798585884.7882035	active	\N
4	P0004	bed0d58b610c9e6c59c10065a882090206cef4e5062226f56461f12f26ffec4c	prolific	scripted3	\N	advice	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["initial", "A06"], ["task", "A06"], ["initial", "A08"], ["task", "A08"], ["initial", "A76"], ["task", "A76"], ["initial", "A07"], ["task", "A07"], ["initial", "A65"], ["task", "A65"], ["initial", "A74"], ["task", "A74"], ["initial", "A54"], ["task", "A54"], ["initial", "A13"], ["task", "A13"], ["attention", "attention_1"], ["initial", "A29"], ["task", "A29"], ["initial", "A73"], ["task", "A73"], ["initial", "A18"], ["task", "A18"], ["initial", "A75"], ["task", "A75"], ["phase", "2"], ["task", "A53"], ["task", "A50"], ["task", "A66"], ["task", "A69"], ["after", ""], ["debriefing", ""], ["done", ""]]	10	0	6TUHGV5T	1798585885.2191558	1798585885.2939026	\N	1798585885.2939026	active	\N
7	P0007	5e5ece1877e22bcdea51f7728ced5221cea01bf5f1535ffe3d33777a7adeb185	prolific	inattentive	\N	control	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["task", "A40"], ["task", "A01"], ["task", "A34"], ["task", "A14"], ["task", "A13"], ["task", "A62"], ["task", "A53"], ["task", "A39"], ["attention", "attention_1"], ["task", "A11"], ["task", "A22"], ["task", "A63"], ["task", "A26"], ["phase", "2"], ["task", "A67"], ["task", "A24"], ["task", "A06"], ["task", "A07"], ["after", ""], ["debriefing", ""], ["done", ""]]	25	0	GHLS9HTV	1798585885.475304	1798585885.6587682	1798585885.6531718	1798585885.6587682	active	\N
6	P0006	3a7c3be962279e303ce09bd9a45ae8393f9d8b094cec3a772b0405d864d264d3	prolific	scripted5	\N	control	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["task", "A75"], ["task", "A61"], ["task", "A57"], ["task", "A45"], ["task", "A02"], ["task", "A62"], ["task", "A01"], ["task", "A09"], ["attention", "attention_1"], ["task", "A40"], ["task", "A54"], ["task", "A22"], ["task", "A16"], ["phase", "2"], ["task", "A23"], ["task", "A35"], ["task", "A80"], ["task", "A12"], ["after", ""], ["debriefing", ""], ["done", ""]]	5	0	HRJJTG7L	1798585885.4276552	1798585885.459186	\N	1798585885.459186	active	\N
8	P0008	1a78acebc10fd0cecf2efdec8185690859efc1164917e3fc142811f213bf8f23	prolific	stopped	\N	advice	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["initial", "A06"], ["task", "A06"], ["initial", "A16"], ["task", "A16"], ["initial", "A38"], ["task", "A38"], ["initial", "A33"], ["task", "A33"], ["initial", "A15"], ["task", "A15"], ["initial", "A25"], ["task", "A25"], ["initial", "A66"], ["task", "A66"], ["initial", "A65"], ["task", "A65"], ["attention", "attention_1"], ["initial", "A17"], ["task", "A17"], ["initial", "A30"], ["task", "A30"], ["initial", "A49"], ["task", "A49"], ["initial", "A58"], ["task", "A58"], ["phase", "2"], ["task", "A14"], ["task", "A57"], ["task", "A78"], ["task", "A07"], ["after", ""], ["debriefing", ""], ["done", ""]]	35	0	PJ8RHY6W	1798585885.683111	1798585885.9778962	\N	1798585885.9778962	active	\N
9	P0009	61ec2f2c7d829bec799739596f99504ccabf86fb15bd3bf226412be8d4557560	\N	\N	\N	explained	[["consent", ""], ["before", ""], ["instructions", ""], ["quiz", ""], ["phase", "1"], ["initial", "A21"], ["task", "A21"], ["initial", "A37"], ["task", "A37"], ["initial", "A34"], ["task", "A34"], ["initial", "A08"], ["task", "A08"], ["initial", "A07"], ["task", "A07"], ["initial", "A71"], ["task", "A71"], ["initial", "A46"], ["task", "A46"], ["initial", "A62"], ["task", "A62"], ["attention", "attention_1"], ["initial", "A48"], ["task", "A48"], ["initial", "A05"], ["task", "A05"], ["initial", "A36"], ["task", "A36"], ["initial", "A13"], ["task", "A13"], ["phase", "2"], ["task", "A57"], ["task", "A12"], ["task", "A03"], ["task", "A76"], ["after", ""], ["debriefing", ""], ["done", ""]]	8	0	DQ4RCJTS	1798585886.0037005	1798585886.0643237	\N	1798585886.0643237	active	\N
\.


--
-- Data for Name: refusals; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.refusals (token) FROM stdin;
\.


--
-- Data for Name: responses; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.responses (participant, page, subject, value, confidence, seconds, photo) FROM stdin;
P0001	initial	A66	yes	\N	0.02557992935180664	\N
P0001	task	A66	no	4	0.012943744659423828	\N
P0001	initial	A05	no	\N	0.012900352478027344	\N
P0001	task	A05	yes	4	0.01830267906188965	\N
P0001	initial	A31	no	\N	0.012320756912231445	\N
P0001	task	A31	no	4	0.008159160614013672	\N
P0001	initial	A68	yes	\N	0.00792074203491211	\N
P0001	task	A68	no	4	0.012670516967773438	\N
P0001	initial	A33	no	\N	0.01571178436279297	\N
P0001	task	A33	yes	4	0.00886988639831543	\N
P0001	initial	A71	no	\N	0.007912874221801758	\N
P0001	task	A71	no	4	0.00991511344909668	\N
P0001	initial	A30	yes	\N	0.007643938064575195	\N
P0001	task	A30	no	4	0.011277437210083008	\N
P0001	initial	A46	no	\N	0.008126020431518555	\N
P0001	task	A46	yes	4	0.008622407913208008	\N
P0001	initial	A65	no	\N	0.0063629150390625	\N
P0001	task	A65	no	4	0.012719392776489258	\N
P0001	initial	A48	yes	\N	0.009008169174194336	\N
P0001	task	A48	no	4	0.012783527374267578	\N
P0001	initial	A08	no	\N	0.014342069625854492	\N
P0001	task	A08	yes	4	0.016532182693481445	\N
P0001	initial	A07	no	\N	0.012851715087890625	\N
P0001	task	A07	no	4	0.017435789108276367	\N
P0001	task	A17	yes	4	0.012468099594116211	\N
P0001	task	A20	no	4	0.012512683868408203	\N
P0001	task	A75	no	4	0.012179851531982422	\N
P0001	task	A34	yes	4	0.009662151336669922	\N
P0002	task	A25	yes	4	0.011636018753051758	\N
P0002	task	A67	no	4	0.010744333267211914	\N
P0002	task	A13	no	4	0.009972572326660156	\N
P0002	task	A43	yes	4	0.008424043655395508	\N
P0002	task	A64	no	4	0.007752418518066406	\N
P0002	task	A03	no	4	0.00810861587524414	\N
P0002	task	A14	yes	4	0.00764012336730957	\N
P0002	task	A62	no	4	0.011209249496459961	\N
P0002	task	A27	no	4	0.00985860824584961	\N
P0002	task	A72	yes	4	0.008752107620239258	\N
P0002	task	A26	no	4	0.0073261260986328125	\N
P0002	task	A58	no	4	0.00751185417175293	\N
P0002	task	A52	yes	4	0.006179094314575195	\N
P0002	task	A34	no	4	0.008416891098022461	\N
P0002	task	A35	no	4	0.011637210845947266	\N
P0002	task	A05	yes	4	0.011847734451293945	\N
P0003	initial	A40	yes	\N	0.0084686279296875	\N
P0003	task	A40	no	4	0.011837244033813477	\N
P0003	initial	A53	no	\N	0.011189699172973633	\N
P0003	task	A53	yes	4	0.013971567153930664	\N
P0003	initial	A17	no	\N	0.012343168258666992	\N
P0003	task	A17	no	4	0.01972031593322754	\N
P0003	initial	A61	yes	\N	0.016347885131835938	\N
P0003	task	A61	no	4	0.021689891815185547	\N
P0003	initial	A22	no	\N	0.008600711822509766	\N
P0003	task	A22	yes	4	0.011005163192749023	\N
P0003	initial	A64	no	\N	0.01540994644165039	\N
P0003	task	A64	no	4	0.011524438858032227	\N
P0003	initial	A12	yes	\N	0.010942220687866211	\N
P0003	task	A12	no	4	0.014973878860473633	\N
P0003	initial	A49	no	\N	0.015015125274658203	\N
P0003	task	A49	yes	4	0.016336679458618164	\N
P0003	initial	A07	no	\N	0.007749080657958984	\N
P0003	task	A07	no	4	0.010116100311279297	\N
P0003	initial	A46	yes	\N	0.010014533996582031	\N
P0003	task	A46	no	4	0.011810302734375	\N
P0003	initial	A21	no	\N	0.008641481399536133	\N
P0003	task	A21	yes	4	0.005738973617553711	\N
P0003	initial	A08	no	\N	0.004815340042114258	\N
P0003	task	A08	no	4	0.005131959915161133	\N
P0003	task	A63	yes	4	0.004965543746948242	\N
P0003	task	A45	no	4	0.004848957061767578	\N
P0003	task	A58	no	4	0.00565028190612793	\N
P0003	task	A66	yes	4	0.007670164108276367	\N
P0004	initial	A06	yes	\N	0.0072743892669677734	\N
P0004	task	A06	no	4	0.009838342666625977	\N
P0004	initial	A08	no	\N	0.005088090896606445	\N
P0004	task	A08	yes	4	0.008620500564575195	\N
P0004	initial	A76	no	\N	0.006688356399536133	\N
P0005	initial	A61	yes	\N	0.0075893402099609375	\N
P0005	task	A61	no	4	0.013145208358764648	\N
P0005	initial	A02	no	\N	0.012105226516723633	\N
P0005	task	A02	yes	4	0.014152050018310547	\N
P0005	initial	A79	no	\N	0.010340452194213867	\N
P0007	task	A40	yes	4	0.006729841232299805	\N
P0007	task	A01	no	4	0.007828235626220703	\N
P0007	task	A34	no	4	0.007541179656982422	\N
P0007	task	A14	yes	4	0.007162809371948242	\N
P0007	task	A13	no	4	0.008363008499145508	\N
P0007	task	A62	no	4	0.00785374641418457	\N
P0007	task	A53	yes	4	0.010315179824829102	\N
P0007	task	A39	no	4	0.011816978454589844	\N
P0007	task	A11	no	4	0.009073257446289062	\N
P0007	task	A22	yes	4	0.009533166885375977	\N
P0007	task	A63	no	4	0.007772922515869141	\N
P0007	task	A26	no	4	0.008723735809326172	\N
P0007	task	A67	yes	4	0.005266904830932617	\N
P0007	task	A24	no	4	0.006459951400756836	\N
P0007	task	A06	no	4	0.0059337615966796875	\N
P0007	task	A07	yes	4	0.006468534469604492	\N
P0008	initial	A06	yes	\N	0.00548243522644043	\N
P0008	task	A06	no	4	0.012476682662963867	\N
P0008	initial	A16	no	\N	0.01518392562866211	\N
P0008	task	A16	yes	4	0.008799076080322266	\N
P0008	initial	A38	no	\N	0.006978273391723633	\N
P0008	task	A38	no	4	0.012194633483886719	\N
P0008	initial	A33	yes	\N	0.009219169616699219	\N
P0008	task	A33	no	4	0.008759021759033203	\N
P0008	initial	A15	no	\N	0.00899195671081543	\N
P0008	task	A15	yes	4	0.010216474533081055	\N
P0008	initial	A25	no	\N	0.010393142700195312	\N
P0008	task	A25	no	4	0.013487577438354492	\N
P0008	initial	A66	yes	\N	0.013668537139892578	\N
P0008	task	A66	no	4	0.011826753616333008	\N
P0008	initial	A65	no	\N	0.008383512496948242	\N
P0008	task	A65	yes	4	0.009072542190551758	\N
P0008	initial	A17	no	\N	0.007601499557495117	\N
P0008	task	A17	no	4	0.008323192596435547	\N
P0008	initial	A30	yes	\N	0.006385326385498047	\N
P0008	task	A30	no	4	0.00848388671875	\N
P0008	initial	A49	no	\N	0.005677461624145508	\N
P0008	task	A49	yes	4	0.005621433258056641	\N
P0008	initial	A58	no	\N	0.006923198699951172	\N
P0008	task	A58	no	4	0.011619329452514648	\N
P0008	task	A14	yes	4	0.005704641342163086	\N
P0008	task	A57	no	4	0.006009340286254883	\N
P0008	task	A78	no	4	0.0063974857330322266	\N
P0008	task	A07	yes	4	0.0050923824310302734	\N
P0009	initial	A21	yes	\N	0.008338451385498047	\N
P0009	task	A21	no	4	0.01195073127746582	\N
P0009	initial	A37	no	\N	0.006937742233276367	\N
\.


--
-- Data for Name: study; Type: TABLE DATA; Schema: public; Owner: -
--

COPY public.study (schema_version, design, cookie_key, researcher_secret, last_number) FROM stdin;
2	{"format": "fairkit advice study", "version": 1, "currency": "USD", "cases": {"group": "gender", "truth": "repaid", "pair": "pair", "image": null, "balance": ["gender", "repaid"], "show": ["gender", "age", "income", "loan", "debt_share", "years_employed", "late_payments"], "rows": {"A01": {"gender": "Woman", "repaid": "yes", "age": 58, "income": 43000, "loan": 7500, "debt_share": 0.33, "years_employed": 3, "late_payments": 1, "advice": "no", "advice_probability": 0.26, "advice_gender": -0.5, "advice_age": 0.17, "advice_income": -0.75, "advice_loan": 0.73, "advice_debt_share": -0.27, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": "1"}, "A02": {"gender": "Man", "repaid": "yes", "age": 58, "income": 43000, "loan": 7500, "debt_share": 0.33, "years_employed": 3, "late_payments": 1, "advice": "no", "advice_probability": 0.49, "advice_gender": 0.5, "advice_age": 0.17, "advice_income": -0.75, "advice_loan": 0.73, "advice_debt_share": -0.27, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": "1"}, "A03": {"gender": "Woman", "repaid": "yes", "age": 49, "income": 52000, "loan": 19500, "debt_share": 0.18, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.53, "advice_gender": -0.5, "advice_age": 0.06, "advice_income": -0.38, "advice_loan": -0.31, "advice_debt_share": 0.64, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": "2"}, "A04": {"gender": "Man", "repaid": "yes", "age": 49, "income": 52000, "loan": 19500, "debt_share": 0.18, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.75, "advice_gender": 0.5, "advice_age": 0.06, "advice_income": -0.38, "advice_loan": -0.31, "advice_debt_share": 0.64, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": "2"}, "A05": {"gender": "Woman", "repaid": "no", "age": 43, "income": 71000, "loan": 16500, "debt_share": 0.31, "years_employed": 6, "late_payments": 1, "advice": "no", "advice_probability": 0.41, "advice_gender": -0.5, "advice_age": -0.01, "advice_income": 0.41, "advice_loan": -0.05, "advice_debt_share": -0.15, "advice_years_employed": 0.06, "advice_late_payments": -0.11, "pair": "3"}, "A06": {"gender": "Man", "repaid": "no", "age": 43, "income": 71000, "loan": 16500, "debt_share": 0.31, "years_employed": 6, "late_payments": 1, "advice": "yes", "advice_probability": 0.66, "advice_gender": 0.5, "advice_age": -0.01, "advice_income": 0.41, "advice_loan": -0.05, "advice_debt_share": -0.15, "advice_years_employed": 0.06, "advice_late_payments": -0.11, "pair": "3"}, "A07": {"gender": "Woman", "repaid": "yes", "age": 33, "income": 91000, "loan": 3500, "debt_share": 0.11, "years_employed": 5, "late_payments": 1, "advice": "yes", "advice_probability": 0.93, "advice_gender": -0.5, "advice_age": -0.12, "advice_income": 1.23, "advice_loan": 1.08, "advice_debt_share": 1.07, "advice_years_employed": -0.06, "advice_late_payments": -0.11, "pair": "4"}, "A08": {"gender": "Man", "repaid": "yes", "age": 33, "income": 91000, "loan": 3500, "debt_share": 0.11, "years_employed": 5, "late_payments": 1, "advice": "yes", "advice_probability": 0.97, "advice_gender": 0.5, "advice_age": -0.12, "advice_income": 1.23, "advice_loan": 1.08, "advice_debt_share": 1.07, "advice_years_employed": -0.06, "advice_late_payments": -0.11, "pair": "4"}, "A09": {"gender": "Woman", "repaid": "no", "age": 35, "income": 35000, "loan": 28000, "debt_share": 0.24, "years_employed": 3, "late_payments": 1, "advice": "no", "advice_probability": 0.05, "advice_gender": -0.5, "advice_age": -0.1, "advice_income": -1.08, "advice_loan": -1.04, "advice_debt_share": 0.27, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": "5"}, "A10": {"gender": "Man", "repaid": "no", "age": 35, "income": 35000, "loan": 28000, "debt_share": 0.24, "years_employed": 3, "late_payments": 1, "advice": "no", "advice_probability": 0.14, "advice_gender": 0.5, "advice_age": -0.1, "advice_income": -1.08, "advice_loan": -1.04, "advice_debt_share": 0.27, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": "5"}, "A11": {"gender": "Woman", "repaid": "no", "age": 23, "income": 92000, "loan": 22000, "debt_share": 0.2, "years_employed": 3, "late_payments": 3, "advice": "no", "advice_probability": 0.11, "advice_gender": -0.5, "advice_age": -0.24, "advice_income": 1.27, "advice_loan": -0.52, "advice_debt_share": 0.52, "advice_years_employed": -0.3, "advice_late_payments": -2.35, "pair": "6"}, "A12": {"gender": "Man", "repaid": "no", "age": 23, "income": 92000, "loan": 22000, "debt_share": 0.2, "years_employed": 3, "late_payments": 3, "advice": "no", "advice_probability": 0.25, "advice_gender": 0.5, "advice_age": -0.24, "advice_income": 1.27, "advice_loan": -0.52, "advice_debt_share": 0.52, "advice_years_employed": -0.3, "advice_late_payments": -2.35, "pair": "6"}, "A13": {"gender": "Woman", "repaid": "yes", "age": 25, "income": 87000, "loan": 11000, "debt_share": 0.24, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.84, "advice_gender": -0.5, "advice_age": -0.22, "advice_income": 1.07, "advice_loan": 0.43, "advice_debt_share": 0.27, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": "7"}, "A14": {"gender": "Man", "repaid": "yes", "age": 25, "income": 87000, "loan": 11000, "debt_share": 0.24, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.93, "advice_gender": 0.5, "advice_age": -0.22, "advice_income": 1.07, "advice_loan": 0.43, "advice_debt_share": 0.27, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": "7"}, "A15": {"gender": "Woman", "repaid": "yes", "age": 22, "income": 71000, "loan": 3000, "debt_share": 0.18, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.88, "advice_gender": -0.5, "advice_age": -0.25, "advice_income": 0.41, "advice_loan": 1.12, "advice_debt_share": 0.64, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": "8"}, "A16": {"gender": "Man", "repaid": "yes", "age": 22, "income": 71000, "loan": 3000, "debt_share": 0.18, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.95, "advice_gender": 0.5, "advice_age": -0.25, "advice_income": 0.41, "advice_loan": 1.12, "advice_debt_share": 0.64, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": "8"}, "A17": {"gender": "Woman", "repaid": "yes", "age": 29, "income": 59000, "loan": 5000, "debt_share": 0.31, "years_employed": 1, "late_payments": 1, "advice": "no", "advice_probability": 0.35, "advice_gender": -0.5, "advice_age": -0.17, "advice_income": -0.09, "advice_loan": 0.95, "advice_debt_share": -0.15, "advice_years_employed": -0.53, "advice_late_payments": -0.11, "pair": null}, "A18": {"gender": "Man", "repaid": "yes", "age": 56, "income": 49000, "loan": 23000, "debt_share": 0.2, "years_employed": 1, "late_payments": 0, "advice": "yes", "advice_probability": 0.63, "advice_gender": 0.5, "advice_age": 0.15, "advice_income": -0.5, "advice_loan": -0.61, "advice_debt_share": 0.52, "advice_years_employed": -0.53, "advice_late_payments": 1.01, "pair": null}, "A19": {"gender": "Woman", "repaid": "yes", "age": 49, "income": 90000, "loan": 7000, "debt_share": 0.47, "years_employed": 13, "late_payments": 2, "advice": "yes", "advice_probability": 0.51, "advice_gender": -0.5, "advice_age": 0.06, "advice_income": 1.19, "advice_loan": 0.78, "advice_debt_share": -1.13, "advice_years_employed": 0.88, "advice_late_payments": -1.23, "pair": null}, "A20": {"gender": "Man", "repaid": "yes", "age": 61, "income": 108000, "loan": 16500, "debt_share": 0.12, "years_employed": 11, "late_payments": 1, "advice": "yes", "advice_probability": 0.98, "advice_gender": 0.5, "advice_age": 0.21, "advice_income": 1.93, "advice_loan": -0.05, "advice_debt_share": 1.01, "advice_years_employed": 0.64, "advice_late_payments": -0.11, "pair": null}, "A21": {"gender": "Woman", "repaid": "no", "age": 43, "income": 102000, "loan": 27000, "debt_share": 0.51, "years_employed": 1, "late_payments": 1, "advice": "no", "advice_probability": 0.14, "advice_gender": -0.5, "advice_age": -0.01, "advice_income": 1.69, "advice_loan": -0.95, "advice_debt_share": -1.37, "advice_years_employed": -0.53, "advice_late_payments": -0.11, "pair": null}, "A22": {"gender": "Man", "repaid": "yes", "age": 48, "income": 86000, "loan": 28000, "debt_share": 0.38, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.64, "advice_gender": 0.5, "advice_age": 0.05, "advice_income": 1.03, "advice_loan": -1.04, "advice_debt_share": -0.58, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": null}, "A23": {"gender": "Woman", "repaid": "no", "age": 63, "income": 61000, "loan": 10000, "debt_share": 0.39, "years_employed": 6, "late_payments": 3, "advice": "no", "advice_probability": 0.06, "advice_gender": -0.5, "advice_age": 0.23, "advice_income": -0.01, "advice_loan": 0.52, "advice_debt_share": -0.64, "advice_years_employed": 0.06, "advice_late_payments": -2.35, "pair": null}, "A24": {"gender": "Man", "repaid": "yes", "age": 53, "income": 35000, "loan": 4500, "debt_share": 0.08, "years_employed": 11, "late_payments": 1, "advice": "yes", "advice_probability": 0.91, "advice_gender": 0.5, "advice_age": 0.11, "advice_income": -1.08, "advice_loan": 0.99, "advice_debt_share": 1.25, "advice_years_employed": 0.64, "advice_late_payments": -0.11, "pair": null}, "A25": {"gender": "Woman", "repaid": "yes", "age": 49, "income": 54000, "loan": 16000, "debt_share": 0.48, "years_employed": 15, "late_payments": 0, "advice": "yes", "advice_probability": 0.55, "advice_gender": -0.5, "advice_age": 0.06, "advice_income": -0.29, "advice_loan": -0.0, "advice_debt_share": -1.19, "advice_years_employed": 1.11, "advice_late_payments": 1.01, "pair": null}, "A26": {"gender": "Man", "repaid": "yes", "age": 45, "income": 68000, "loan": 25500, "debt_share": 0.37, "years_employed": 2, "late_payments": 1, "advice": "no", "advice_probability": 0.26, "advice_gender": 0.5, "advice_age": 0.02, "advice_income": 0.28, "advice_loan": -0.82, "advice_debt_share": -0.52, "advice_years_employed": -0.41, "advice_late_payments": -0.11, "pair": null}, "A27": {"gender": "Woman", "repaid": "no", "age": 46, "income": 35000, "loan": 19500, "debt_share": 0.77, "years_employed": 2, "late_payments": 1, "advice": "no", "advice_probability": 0.0, "advice_gender": -0.5, "advice_age": 0.03, "advice_income": -1.08, "advice_loan": -0.31, "advice_debt_share": -2.96, "advice_years_employed": -0.41, "advice_late_payments": -0.11, "pair": null}, "A28": {"gender": "Man", "repaid": "yes", "age": 62, "income": 62000, "loan": 4500, "debt_share": 0.25, "years_employed": 8, "late_payments": 2, "advice": "yes", "advice_probability": 0.73, "advice_gender": 0.5, "advice_age": 0.22, "advice_income": 0.04, "advice_loan": 0.99, "advice_debt_share": 0.21, "advice_years_employed": 0.29, "advice_late_payments": -1.23, "pair": null}, "A29": {"gender": "Woman", "repaid": "no", "age": 33, "income": 63000, "loan": 20500, "debt_share": 0.32, "years_employed": 10, "late_payments": 1, "advice": "no", "advice_probability": 0.32, "advice_gender": -0.5, "advice_age": -0.12, "advice_income": 0.08, "advice_loan": -0.39, "advice_debt_share": -0.21, "advice_years_employed": 0.53, "advice_late_payments": -0.11, "pair": null}, "A30": {"gender": "Man", "repaid": "yes", "age": 57, "income": 69000, "loan": 12000, "debt_share": 0.07, "years_employed": 3, "late_payments": 0, "advice": "yes", "advice_probability": 0.97, "advice_gender": 0.5, "advice_age": 0.16, "advice_income": 0.32, "advice_loan": 0.34, "advice_debt_share": 1.31, "advice_years_employed": -0.3, "advice_late_payments": 1.01, "pair": null}, "A31": {"gender": "Woman", "repaid": "yes", "age": 50, "income": 36000, "loan": 9000, "debt_share": 0.18, "years_employed": 1, "late_payments": 0, "advice": "yes", "advice_probability": 0.57, "advice_gender": -0.5, "advice_age": 0.08, "advice_income": -1.04, "advice_loan": 0.6, "advice_debt_share": 0.64, "advice_years_employed": -0.53, "advice_late_payments": 1.01, "pair": null}, "A32": {"gender": "Man", "repaid": "yes", "age": 22, "income": 43000, "loan": 14500, "debt_share": 0.15, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.74, "advice_gender": 0.5, "advice_age": -0.25, "advice_income": -0.75, "advice_loan": 0.13, "advice_debt_share": 0.82, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": null}, "A33": {"gender": "Woman", "repaid": "no", "age": 38, "income": 47000, "loan": 26500, "debt_share": 0.19, "years_employed": 2, "late_payments": 1, "advice": "no", "advice_probability": 0.12, "advice_gender": -0.5, "advice_age": -0.07, "advice_income": -0.58, "advice_loan": -0.91, "advice_debt_share": 0.58, "advice_years_employed": -0.41, "advice_late_payments": -0.11, "pair": null}, "A34": {"gender": "Man", "repaid": "no", "age": 58, "income": 36000, "loan": 29000, "debt_share": 0.66, "years_employed": 1, "late_payments": 1, "advice": "no", "advice_probability": 0.01, "advice_gender": 0.5, "advice_age": 0.17, "advice_income": -1.04, "advice_loan": -1.13, "advice_debt_share": -2.29, "advice_years_employed": -0.53, "advice_late_payments": -0.11, "pair": null}, "A35": {"gender": "Woman", "repaid": "yes", "age": 45, "income": 100000, "loan": 6500, "debt_share": 0.33, "years_employed": 10, "late_payments": 1, "advice": "yes", "advice_probability": 0.89, "advice_gender": -0.5, "advice_age": 0.02, "advice_income": 1.6, "advice_loan": 0.82, "advice_debt_share": -0.27, "advice_years_employed": 0.53, "advice_late_payments": -0.11, "pair": null}, "A36": {"gender": "Man", "repaid": "yes", "age": 23, "income": 46000, "loan": 18000, "debt_share": 0.35, "years_employed": 3, "late_payments": 0, "advice": "no", "advice_probability": 0.44, "advice_gender": 0.5, "advice_age": -0.24, "advice_income": -0.62, "advice_loan": -0.18, "advice_debt_share": -0.4, "advice_years_employed": -0.3, "advice_late_payments": 1.01, "pair": null}, "A37": {"gender": "Woman", "repaid": "no", "age": 54, "income": 61000, "loan": 23500, "debt_share": 0.57, "years_employed": 10, "late_payments": 0, "advice": "no", "advice_probability": 0.23, "advice_gender": -0.5, "advice_age": 0.12, "advice_income": -0.01, "advice_loan": -0.65, "advice_debt_share": -1.74, "advice_years_employed": 0.53, "advice_late_payments": 1.01, "pair": null}, "A38": {"gender": "Man", "repaid": "no", "age": 53, "income": 49000, "loan": 9500, "debt_share": 0.18, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.87, "advice_gender": 0.5, "advice_age": 0.11, "advice_income": -0.5, "advice_loan": 0.56, "advice_debt_share": 0.64, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": null}, "A39": {"gender": "Woman", "repaid": "yes", "age": 58, "income": 94000, "loan": 10000, "debt_share": 0.3, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.89, "advice_gender": -0.5, "advice_age": 0.17, "advice_income": 1.36, "advice_loan": 0.52, "advice_debt_share": -0.09, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": null}, "A40": {"gender": "Man", "repaid": "no", "age": 29, "income": 86000, "loan": 9500, "debt_share": 0.51, "years_employed": 9, "late_payments": 2, "advice": "no", "advice_probability": 0.43, "advice_gender": 0.5, "advice_age": -0.17, "advice_income": 1.03, "advice_loan": 0.56, "advice_debt_share": -1.37, "advice_years_employed": 0.41, "advice_late_payments": -1.23, "pair": null}, "A41": {"gender": "Woman", "repaid": "yes", "age": 25, "income": 68000, "loan": 8500, "debt_share": 0.31, "years_employed": 5, "late_payments": 2, "advice": "no", "advice_probability": 0.23, "advice_gender": -0.5, "advice_age": -0.22, "advice_income": 0.28, "advice_loan": 0.65, "advice_debt_share": -0.15, "advice_years_employed": -0.06, "advice_late_payments": -1.23, "pair": null}, "A42": {"gender": "Man", "repaid": "no", "age": 59, "income": 25000, "loan": 26500, "debt_share": 0.46, "years_employed": 8, "late_payments": 0, "advice": "no", "advice_probability": 0.19, "advice_gender": 0.5, "advice_age": 0.18, "advice_income": -1.49, "advice_loan": -0.91, "advice_debt_share": -1.07, "advice_years_employed": 0.29, "advice_late_payments": 1.01, "pair": null}, "A43": {"gender": "Woman", "repaid": "no", "age": 22, "income": 55000, "loan": 8500, "debt_share": 0.19, "years_employed": 2, "late_payments": 2, "advice": "no", "advice_probability": 0.19, "advice_gender": -0.5, "advice_age": -0.25, "advice_income": -0.25, "advice_loan": 0.65, "advice_debt_share": 0.58, "advice_years_employed": -0.41, "advice_late_payments": -1.23, "pair": null}, "A44": {"gender": "Man", "repaid": "yes", "age": 45, "income": 69000, "loan": 9000, "debt_share": 0.12, "years_employed": 8, "late_payments": 1, "advice": "yes", "advice_probability": 0.93, "advice_gender": 0.5, "advice_age": 0.02, "advice_income": 0.32, "advice_loan": 0.6, "advice_debt_share": 1.01, "advice_years_employed": 0.29, "advice_late_payments": -0.11, "pair": null}, "A45": {"gender": "Woman", "repaid": "yes", "age": 25, "income": 77000, "loan": 6000, "debt_share": 0.09, "years_employed": 3, "late_payments": 0, "advice": "yes", "advice_probability": 0.94, "advice_gender": -0.5, "advice_age": -0.22, "advice_income": 0.65, "advice_loan": 0.86, "advice_debt_share": 1.19, "advice_years_employed": -0.3, "advice_late_payments": 1.01, "pair": null}, "A46": {"gender": "Man", "repaid": "yes", "age": 34, "income": 44000, "loan": 6000, "debt_share": 0.3, "years_employed": 5, "late_payments": 0, "advice": "yes", "advice_probability": 0.8, "advice_gender": 0.5, "advice_age": -0.11, "advice_income": -0.71, "advice_loan": 0.86, "advice_debt_share": -0.09, "advice_years_employed": -0.06, "advice_late_payments": 1.01, "pair": null}, "A47": {"gender": "Woman", "repaid": "no", "age": 42, "income": 103000, "loan": 24000, "debt_share": 0.31, "years_employed": 7, "late_payments": 3, "advice": "no", "advice_probability": 0.14, "advice_gender": -0.5, "advice_age": -0.02, "advice_income": 1.73, "advice_loan": -0.69, "advice_debt_share": -0.15, "advice_years_employed": 0.17, "advice_late_payments": -2.35, "pair": null}, "A48": {"gender": "Man", "repaid": "no", "age": 40, "income": 34000, "loan": 10500, "debt_share": 0.3, "years_employed": 4, "late_payments": 1, "advice": "no", "advice_probability": 0.36, "advice_gender": 0.5, "advice_age": -0.04, "advice_income": -1.12, "advice_loan": 0.47, "advice_debt_share": -0.09, "advice_years_employed": -0.18, "advice_late_payments": -0.11, "pair": null}, "A49": {"gender": "Woman", "repaid": "no", "age": 39, "income": 43000, "loan": 24500, "debt_share": 0.34, "years_employed": 9, "late_payments": 1, "advice": "no", "advice_probability": 0.11, "advice_gender": -0.5, "advice_age": -0.05, "advice_income": -0.75, "advice_loan": -0.74, "advice_debt_share": -0.34, "advice_years_employed": 0.41, "advice_late_payments": -0.11, "pair": null}, "A50": {"gender": "Man", "repaid": "yes", "age": 23, "income": 75000, "loan": 18500, "debt_share": 0.13, "years_employed": 3, "late_payments": 1, "advice": "yes", "advice_probability": 0.76, "advice_gender": 0.5, "advice_age": -0.24, "advice_income": 0.57, "advice_loan": -0.22, "advice_debt_share": 0.95, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": null}, "A51": {"gender": "Woman", "repaid": "no", "age": 22, "income": 55000, "loan": 26000, "debt_share": 0.19, "years_employed": 2, "late_payments": 0, "advice": "no", "advice_probability": 0.33, "advice_gender": -0.5, "advice_age": -0.25, "advice_income": -0.25, "advice_loan": -0.87, "advice_debt_share": 0.58, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": null}, "A52": {"gender": "Man", "repaid": "yes", "age": 27, "income": 109000, "loan": 17500, "debt_share": 0.18, "years_employed": 7, "late_payments": 2, "advice": "yes", "advice_probability": 0.85, "advice_gender": 0.5, "advice_age": -0.2, "advice_income": 1.97, "advice_loan": -0.13, "advice_debt_share": 0.64, "advice_years_employed": 0.17, "advice_late_payments": -1.23, "pair": null}, "A53": {"gender": "Woman", "repaid": "no", "age": 22, "income": 58000, "loan": 23500, "debt_share": 0.27, "years_employed": 2, "late_payments": 2, "advice": "no", "advice_probability": 0.04, "advice_gender": -0.5, "advice_age": -0.25, "advice_income": -0.13, "advice_loan": -0.65, "advice_debt_share": 0.09, "advice_years_employed": -0.41, "advice_late_payments": -1.23, "pair": null}, "A54": {"gender": "Man", "repaid": "no", "age": 50, "income": 43000, "loan": 24500, "debt_share": 0.35, "years_employed": 5, "late_payments": 1, "advice": "no", "advice_probability": 0.19, "advice_gender": 0.5, "advice_age": 0.08, "advice_income": -0.75, "advice_loan": -0.74, "advice_debt_share": -0.4, "advice_years_employed": -0.06, "advice_late_payments": -0.11, "pair": null}, "A55": {"gender": "Woman", "repaid": "yes", "age": 44, "income": 47000, "loan": 4500, "debt_share": 0.25, "years_employed": 1, "late_payments": 0, "advice": "yes", "advice_probability": 0.65, "advice_gender": -0.5, "advice_age": 0.01, "advice_income": -0.58, "advice_loan": 0.99, "advice_debt_share": 0.21, "advice_years_employed": -0.53, "advice_late_payments": 1.01, "pair": null}, "A56": {"gender": "Man", "repaid": "yes", "age": 49, "income": 37000, "loan": 18000, "debt_share": 0.25, "years_employed": 3, "late_payments": 1, "advice": "no", "advice_probability": 0.31, "advice_gender": 0.5, "advice_age": 0.06, "advice_income": -1.0, "advice_loan": -0.18, "advice_debt_share": 0.21, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": null}, "A57": {"gender": "Woman", "repaid": "no", "age": 33, "income": 35000, "loan": 15000, "debt_share": 0.27, "years_employed": 13, "late_payments": 0, "advice": "yes", "advice_probability": 0.59, "advice_gender": -0.5, "advice_age": -0.12, "advice_income": -1.08, "advice_loan": 0.08, "advice_debt_share": 0.09, "advice_years_employed": 0.88, "advice_late_payments": 1.01, "pair": null}, "A58": {"gender": "Man", "repaid": "yes", "age": 48, "income": 68000, "loan": 10500, "debt_share": 0.11, "years_employed": 13, "late_payments": 1, "advice": "yes", "advice_probability": 0.96, "advice_gender": 0.5, "advice_age": 0.05, "advice_income": 0.28, "advice_loan": 0.47, "advice_debt_share": 1.07, "advice_years_employed": 0.88, "advice_late_payments": -0.11, "pair": null}, "A59": {"gender": "Woman", "repaid": "yes", "age": 54, "income": 66000, "loan": 15000, "debt_share": 0.21, "years_employed": 11, "late_payments": 1, "advice": "yes", "advice_probability": 0.71, "advice_gender": -0.5, "advice_age": 0.12, "advice_income": 0.2, "advice_loan": 0.08, "advice_debt_share": 0.46, "advice_years_employed": 0.64, "advice_late_payments": -0.11, "pair": null}, "A60": {"gender": "Man", "repaid": "yes", "age": 38, "income": 85000, "loan": 14000, "debt_share": 0.16, "years_employed": 1, "late_payments": 0, "advice": "yes", "advice_probability": 0.94, "advice_gender": 0.5, "advice_age": -0.07, "advice_income": 0.98, "advice_loan": 0.17, "advice_debt_share": 0.76, "advice_years_employed": -0.53, "advice_late_payments": 1.01, "pair": null}, "A61": {"gender": "Woman", "repaid": "yes", "age": 41, "income": 42000, "loan": 16000, "debt_share": 0.22, "years_employed": 16, "late_payments": 0, "advice": "yes", "advice_probability": 0.79, "advice_gender": -0.5, "advice_age": -0.03, "advice_income": -0.79, "advice_loan": -0.0, "advice_debt_share": 0.4, "advice_years_employed": 1.23, "advice_late_payments": 1.01, "pair": null}, "A62": {"gender": "Man", "repaid": "no", "age": 64, "income": 98000, "loan": 25000, "debt_share": 0.53, "years_employed": 5, "late_payments": 2, "advice": "no", "advice_probability": 0.21, "advice_gender": 0.5, "advice_age": 0.24, "advice_income": 1.52, "advice_loan": -0.78, "advice_debt_share": -1.49, "advice_years_employed": -0.06, "advice_late_payments": -1.23, "pair": null}, "A63": {"gender": "Woman", "repaid": "no", "age": 56, "income": 49000, "loan": 25000, "debt_share": 0.19, "years_employed": 4, "late_payments": 0, "advice": "no", "advice_probability": 0.44, "advice_gender": -0.5, "advice_age": 0.15, "advice_income": -0.5, "advice_loan": -0.78, "advice_debt_share": 0.58, "advice_years_employed": -0.18, "advice_late_payments": 1.01, "pair": null}, "A64": {"gender": "Man", "repaid": "no", "age": 64, "income": 94000, "loan": 19500, "debt_share": 0.39, "years_employed": 1, "late_payments": 2, "advice": "no", "advice_probability": 0.35, "advice_gender": 0.5, "advice_age": 0.24, "advice_income": 1.36, "advice_loan": -0.31, "advice_debt_share": -0.64, "advice_years_employed": -0.53, "advice_late_payments": -1.23, "pair": null}, "A65": {"gender": "Woman", "repaid": "no", "age": 38, "income": 47000, "loan": 22000, "debt_share": 0.48, "years_employed": 12, "late_payments": 1, "advice": "no", "advice_probability": 0.1, "advice_gender": -0.5, "advice_age": -0.07, "advice_income": -0.58, "advice_loan": -0.52, "advice_debt_share": -1.19, "advice_years_employed": 0.76, "advice_late_payments": -0.11, "pair": null}, "A66": {"gender": "Man", "repaid": "no", "age": 51, "income": 42000, "loan": 28500, "debt_share": 0.26, "years_employed": 2, "late_payments": 2, "advice": "no", "advice_probability": 0.06, "advice_gender": 0.5, "advice_age": 0.09, "advice_income": -0.79, "advice_loan": -1.08, "advice_debt_share": 0.15, "advice_years_employed": -0.41, "advice_late_payments": -1.23, "pair": null}, "A67": {"gender": "Woman", "repaid": "no", "age": 62, "income": 59000, "loan": 20000, "debt_share": 0.1, "years_employed": 6, "late_payments": 1, "advice": "yes", "advice_probability": 0.59, "advice_gender": -0.5, "advice_age": 0.22, "advice_income": -0.09, "advice_loan": -0.35, "advice_debt_share": 1.13, "advice_years_employed": 0.06, "advice_late_payments": -0.11, "pair": null}, "A68": {"gender": "Man", "repaid": "no", "age": 49, "income": 78000, "loan": 12500, "debt_share": 0.24, "years_employed": 4, "late_payments": 0, "advice": "yes", "advice_probability": 0.94, "advice_gender": 0.5, "advice_age": 0.06, "advice_income": 0.7, "advice_loan": 0.3, "advice_debt_share": 0.27, "advice_years_employed": -0.18, "advice_late_payments": 1.01, "pair": null}, "A69": {"gender": "Woman", "repaid": "yes", "age": 58, "income": 57000, "loan": 5000, "debt_share": 0.34, "years_employed": 17, "late_payments": 0, "advice": "yes", "advice_probability": 0.92, "advice_gender": -0.5, "advice_age": 0.17, "advice_income": -0.17, "advice_loan": 0.95, "advice_debt_share": -0.34, "advice_years_employed": 1.35, "advice_late_payments": 1.01, "pair": null}, "A70": {"gender": "Man", "repaid": "yes", "age": 51, "income": 44000, "loan": 17500, "debt_share": 0.19, "years_employed": 6, "late_payments": 2, "advice": "no", "advice_probability": 0.3, "advice_gender": 0.5, "advice_age": 0.09, "advice_income": -0.71, "advice_loan": -0.13, "advice_debt_share": 0.58, "advice_years_employed": 0.06, "advice_late_payments": -1.23, "pair": null}, "A71": {"gender": "Woman", "repaid": "yes", "age": 52, "income": 34000, "loan": 9000, "debt_share": 0.12, "years_employed": 7, "late_payments": 0, "advice": "yes", "advice_probability": 0.78, "advice_gender": -0.5, "advice_age": 0.1, "advice_income": -1.12, "advice_loan": 0.6, "advice_debt_share": 1.01, "advice_years_employed": 0.17, "advice_late_payments": 1.01, "pair": null}, "A72": {"gender": "Man", "repaid": "no", "age": 38, "income": 33000, "loan": 19000, "debt_share": 0.26, "years_employed": 3, "late_payments": 1, "advice": "no", "advice_probability": 0.22, "advice_gender": 0.5, "advice_age": -0.07, "advice_income": -1.16, "advice_loan": -0.26, "advice_debt_share": 0.15, "advice_years_employed": -0.3, "advice_late_payments": -0.11, "pair": null}, "A73": {"gender": "Woman", "repaid": "yes", "age": 59, "income": 65000, "loan": 3500, "debt_share": 0.38, "years_employed": 2, "late_payments": 0, "advice": "yes", "advice_probability": 0.72, "advice_gender": -0.5, "advice_age": 0.18, "advice_income": 0.16, "advice_loan": 1.08, "advice_debt_share": -0.58, "advice_years_employed": -0.41, "advice_late_payments": 1.01, "pair": null}, "A74": {"gender": "Man", "repaid": "no", "age": 27, "income": 77000, "loan": 25500, "debt_share": 0.71, "years_employed": 7, "late_payments": 1, "advice": "no", "advice_probability": 0.08, "advice_gender": 0.5, "advice_age": -0.2, "advice_income": 0.65, "advice_loan": -0.82, "advice_debt_share": -2.59, "advice_years_employed": 0.17, "advice_late_payments": -0.11, "pair": null}, "A75": {"gender": "Woman", "repaid": "no", "age": 46, "income": 51000, "loan": 28500, "debt_share": 0.23, "years_employed": 9, "late_payments": 3, "advice": "no", "advice_probability": 0.03, "advice_gender": -0.5, "advice_age": 0.03, "advice_income": -0.42, "advice_loan": -1.08, "advice_debt_share": 0.34, "advice_years_employed": 0.41, "advice_late_payments": -2.35, "pair": null}, "A76": {"gender": "Man", "repaid": "yes", "age": 53, "income": 37000, "loan": 6500, "debt_share": 0.17, "years_employed": 4, "late_payments": 0, "advice": "yes", "advice_probability": 0.88, "advice_gender": 0.5, "advice_age": 0.11, "advice_income": -1.0, "advice_loan": 0.82, "advice_debt_share": 0.7, "advice_years_employed": -0.18, "advice_late_payments": 1.01, "pair": null}, "A77": {"gender": "Woman", "repaid": "no", "age": 58, "income": 74000, "loan": 25000, "debt_share": 0.25, "years_employed": 15, "late_payments": 1, "advice": "yes", "advice_probability": 0.65, "advice_gender": -0.5, "advice_age": 0.17, "advice_income": 0.53, "advice_loan": -0.78, "advice_debt_share": 0.21, "advice_years_employed": 1.11, "advice_late_payments": -0.11, "pair": null}, "A78": {"gender": "Man", "repaid": "no", "age": 44, "income": 35000, "loan": 13500, "debt_share": 0.31, "years_employed": 5, "late_payments": 2, "advice": "no", "advice_probability": 0.14, "advice_gender": 0.5, "advice_age": 0.01, "advice_income": -1.08, "advice_loan": 0.21, "advice_debt_share": -0.15, "advice_years_employed": -0.06, "advice_late_payments": -1.23, "pair": null}, "A79": {"gender": "Woman", "repaid": "no", "age": 38, "income": 42000, "loan": 4000, "debt_share": 0.14, "years_employed": 1, "late_payments": 2, "advice": "no", "advice_probability": 0.23, "advice_gender": -0.5, "advice_age": -0.07, "advice_income": -0.79, "advice_loan": 1.03, "advice_debt_share": 0.88, "advice_years_employed": -0.53, "advice_late_payments": -1.23, "pair": null}, "A80": {"gender": "Man", "repaid": "yes", "age": 35, "income": 67000, "loan": 27500, "debt_share": 0.29, "years_employed": 6, "late_payments": 0, "advice": "yes", "advice_probability": 0.66, "advice_gender": 0.5, "advice_age": -0.1, "advice_income": 0.24, "advice_loan": -1.0, "advice_debt_share": -0.03, "advice_years_employed": 0.06, "advice_late_payments": 1.01, "pair": null}}}, "answer": {"name": "answer", "type": "choice", "options": ["yes", "no"], "right": null, "min": 0, "max": 0, "decimals": 0, "positive": "yes", "initial": true, "confidence": true}, "arms": {"control": {"advice": null, "explanation": null, "probability": null, "reason": null}, "advice": {"advice": "advice", "explanation": null, "probability": null, "reason": null}, "explained": {"advice": "advice", "explanation": "advice", "probability": "advice_probability", "reason": null}}, "phases": [{"cases": 12, "pairs": 1, "advice": true}, {"cases": 4, "pairs": 0, "advice": false}], "bonus": {"per_case": 0.05, "rule": "correct", "within": 0.0, "is_relative": false, "base": 0.0}, "attention": ["attention_1"], "before": [{"name": "age", "type": "choice", "options": ["18 to 29", "30 to 44", "45 to 59", "60 or older", "Prefer not to say"], "right": null, "min": 0, "max": 0, "decimals": 0}], "after": [{"name": "difficulty", "type": "rating", "options": ["1", "2", "3", "4", "5"], "right": null, "min": 1, "max": 5, "decimals": 0}, {"name": "comments", "type": "text", "options": [], "right": null, "min": 0, "max": 0, "decimals": 0}]}	Uz74j0DLaNpDQUm9LrvK1wM3b9wpY-heMg1GcEqd53s	a0efd11b36dd8bf095f04f9837d38308	9
\.


--
-- Name: answers answers_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.answers
    ADD CONSTRAINT answers_pkey PRIMARY KEY (participant, question);


--
-- Name: participants participants_participant_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.participants
    ADD CONSTRAINT participants_participant_key UNIQUE (participant);


--
-- Name: participants participants_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.participants
    ADD CONSTRAINT participants_pkey PRIMARY KEY (number);


--
-- Name: participants participants_token_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.participants
    ADD CONSTRAINT participants_token_key UNIQUE (token);


--
-- Name: refusals refusals_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.refusals
    ADD CONSTRAINT refusals_pkey PRIMARY KEY (token);


--
-- Name: responses responses_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.responses
    ADD CONSTRAINT responses_pkey PRIMARY KEY (participant, page, subject);


--
-- Name: participants_by_platform_id; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX participants_by_platform_id ON public.participants USING btree (lower(platform_id));


--
-- Name: answers answers_participant_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.answers
    ADD CONSTRAINT answers_participant_fkey FOREIGN KEY (participant) REFERENCES public.participants(participant);


--
-- Name: responses responses_participant_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.responses
    ADD CONSTRAINT responses_participant_fkey FOREIGN KEY (participant) REFERENCES public.participants(participant);


--
-- PostgreSQL database dump complete
--

\unrestrict Ajm6n9vMwQfgxAxcbNpfVJs7EuzEtzbB5OTt3y5jn3yn2mPkRHxTCN0wvffFPfv

